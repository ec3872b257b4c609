"""What each ``cdft`` command does: call the library, write a folder and print a summary."""
