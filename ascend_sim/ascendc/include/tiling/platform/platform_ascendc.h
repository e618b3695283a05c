// The chip queries that host code uses to choose a tiling.
#pragma once

#include "platform/soc_spec.h"

namespace fe { class PlatFormInfos; }

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950, AS31XM1, ASCEND031,
    ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, HI3796CV300CS, HI3796CV300ES,
    MC61AM21A, MC62, MC62CM12A = MC62, SD3403, KIRINX90, KIRIN9030, MC32DM11A, ASCEND350, RESERVED_VERSION = 99999
};

}  // namespace platform_ascendc

namespace asim {

// `name` is an attribute of the Chip.
inline int64_t chip_fact(const char* name) { return ask_host({}, "fact", name); }

// The whole of a memory, in the order of CoreMemType.
inline uint64_t chip_memory_bytes(unsigned memory)
{
    const char* const names[] = {"L0A", "L0B", "L0C", "L1", "L2", "UB", "DRAM", "FB", "BT"};
    return memory < sizeof names / sizeof *names ? ask_host({}, "memory_bytes", names[memory]) : 0;
}

// From asc-devkit's impl/utils/tiling/platform/platform_ascendc.cpp. An A3 calls itself ASCEND910B.
struct Architecture {
    NpuArch number;
    platform_ascendc::SocVersion soc;
    uint32_t withheld_bytes;  // of UB and L1, for messages between cube and vector cores
    uint32_t group_bytes;     // of workspace, for a CubeResGroupHandle or a GroupBarrier

    static Architecture of_chip()
    {
        using Soc = platform_ascendc::SocVersion;
        const Architecture known[] = {
            {NpuArch::DAV_1001, Soc::ASCEND910, 0, ~0U},  {NpuArch::DAV_2002, Soc::ASCEND310P, 0, ~0U},
            {NpuArch::DAV_3002, Soc::ASCEND310B, 0, ~0U}, {NpuArch::DAV_2201, Soc::ASCEND910B, 256, 1 << 20},
            {NpuArch::DAV_3510, Soc::ASCEND950, 0, ~0U},
        };
        const auto number = NpuArch(chip_fact("family.npu_arch"));
        for (const Architecture& each : known)
            if (each.number == number) return each;
        return {number, Soc::RESERVED_VERSION, 0, ~0U};
    }
};

}  // namespace asim

namespace platform_ascendc {

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos*) {}

    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return asim::chip_fact("vector_cores"); }
    uint32_t GetCoreNumAic() const { return asim::chip_fact("cube_cores"); }
    uint32_t GetCoreNumVector() const { return 0; }  // a 310P's extra vector cores are not simulated
    uint32_t GetVecRegLen() const { return 256; }
    SocVersion GetSocVersion() const { return asim::Architecture::of_chip().soc; }
    NpuArch GetCurNpuArch() const { return asim::Architecture::of_chip().number; }
    uint32_t GetLibApiWorkSpaceSize() const { return asim::chip_fact("family.system_workspace_bytes"); }
    uint32_t GetResCubeGroupWorkSpaceSize() const { return asim::Architecture::of_chip().group_bytes; }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return asim::Architecture::of_chip().group_bytes; }
    void ReserveLocalMemory(ReservedSize size) { reserved_bytes = 8192 << int(size); }

    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const
    {
        bytes = asim::chip_memory_bytes(unsigned(memory)) - (memory == CoreMemType::UB ? reserved_bytes : 0);
        if (memory == CoreMemType::UB || memory == CoreMemType::L1) bytes -= asim::Architecture::of_chip().withheld_bytes;
    }

    // One AI Core's share, in bytes a cycle.
    void GetCoreMemBw(CoreMemType memory, uint64_t& rate) const
    {
        const char* fact = memory == CoreMemType::L2 ? "l2_gbps" : memory == CoreMemType::HBM ? "dram_gbps" : nullptr;
        rate = fact ? asim::chip_fact(fact) * 1000 / asim::chip_fact("mhz") / GetCoreNumAic() : 0;
    }

    // The block count of a mixed kernel whose vector cores share `slices`. It is 0 if pairs of them need too many cubes.
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        const uint32_t per_block = cubes && vectors > cubes ? vectors / cubes : 1;
        const uint32_t blocks = slices / per_block + (slices % per_block != 0);
        return per_block == 2 && blocks > cubes ? 0 : blocks;
    }

    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        return CalcTschNumBlocks(slices, cubes, vectors);
    }

private:
    uint32_t reserved_bytes = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC platform(nullptr);
        return &platform;
    }
};

}  // namespace platform_ascendc
