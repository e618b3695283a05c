// All of ACL that a tiling function has been seen to use.
#pragma once

using aclError = int;
constexpr aclError ACL_SUCCESS = 0;

// Release 9.0.0. With a later one, operators choose kernels of the Tensor API, most of which we lack.
inline aclError aclsysGetVersionNum(const char*, int32_t* version) { return *version = 90000000, ACL_SUCCESS; }
