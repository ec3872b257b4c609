"""The use of torch that densnet, cdft and the torch engine share. Nothing else here needs it."""
