set(UNITS "ascend910b" "ascend950")  # a comment (with brackets)
set(FOLDERS "arch32" "arch35")
add_modules_sources(OPTYPE probe COMPUTE_UNIT ${UNITS} TILING_DIR ${FOLDERS} DEPENDENCIES shared)
add_kernel_sources(
    KERNEL_SRC arch35/wide.cpp
    COMPUTE_UNITS ascend950
    AUTO_SYNC false
    OPTIONS "--cce-no-dcache-flush" "-DWIDE=4"
)
