"""The daemon: milter, spamd and HTTP in worker processes, under a supervisor."""
