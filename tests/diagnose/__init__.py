"""Real stalls, planted in real daemons, and whether waitspan names their causes."""
