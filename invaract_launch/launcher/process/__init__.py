"""Running the job: its process, its signals, the socket to its hook, and the watch for unhooked Beam."""
