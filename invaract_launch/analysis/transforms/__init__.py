"""What each of Beam's transforms does to its elements. Only this part of the analysis knows Beam."""
