"""What hosts are built from. Nothing here knows a particular host."""
