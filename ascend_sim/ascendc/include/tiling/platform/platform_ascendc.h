// The chip queries that host code uses to choose a tiling.
#pragma once

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

class PlatformAscendC {
public:
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return asim::ask_host({}, "fact", "vector_cores"); }
    uint32_t GetCoreNumAic() const { return asim::ask_host({}, "fact", "cube_cores"); }
    uint32_t GetLibApiWorkSpaceSize() const { return asim::ask_host({}, "fact", "family.system_workspace_bytes"); }
    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const
    {
        const char* facts[] = {"l0a_bytes", "l0b_bytes", "l0c_bytes", "l1_bytes", "l2_bytes", "ub_bytes", "dram_bytes"};
        bytes = asim::ask_host({}, "fact", facts[int(memory)]);
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
