"""The inputs and outputs that HTTP and the command line share, as marshmallow schemas."""
