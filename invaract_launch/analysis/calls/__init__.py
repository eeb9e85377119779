"""What a call does: the job's own code is read, and a library's is looked up."""
