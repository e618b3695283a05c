"""The host's side of a whole program: the ACL calls of include/acl/acl.h, and the checks on them."""
