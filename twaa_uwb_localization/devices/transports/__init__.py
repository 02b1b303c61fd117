"""How bytes reach a parser: by cable, socket, broker or standard input."""
