"""Records of what ran, and the tables and files made from them."""
