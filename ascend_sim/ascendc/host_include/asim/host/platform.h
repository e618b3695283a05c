// The chip as the vendor's platform files describe it: strings, by section and key. See projects/platforms.py.
#pragma once

#include "asim/host/basics.h"
#include "tiling/platform/platform_ascendc.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value) const;
    bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value) const
    {
        return GetPlatformRes(section, key, value);
    }

    uint32_t GetCoreNum() const { return asim::chip_fact("vector_cores"); }
    uint32_t GetCoreNumWithLock() const { return GetCoreNum(); }
    uint32_t GetCoreNumByType(const std::string& type) const { return type == "VectorCore" ? GetCoreNum() : asim::chip_fact("cube_cores"); }
    void GetLocalMemSize(LocalMemType memory, uint64_t& bytes) const { bytes = asim::chip_memory_bytes(unsigned(memory)); }

    void GetLocalMemBw(LocalMemType memory, uint64_t& rate) const
    {
        platform_ascendc::PlatformAscendC(nullptr).GetCoreMemBw(platform_ascendc::CoreMemType(memory), rate);
    }
};

struct PlatformInfo {
    struct { std::string short_soc_version; } str_info;
    struct { uint32_t ai_core_cnt, vector_core_cnt; uint64_t l2_size; } soc_info;
    struct { uint64_t ub_size, l1_size, l0_a_size, l0_b_size, l0_c_size; } ai_core_spec;
};

struct OptionalInfo {
    std::string soc_version;
};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance();
    static PlatformInfoManager& GeInstance() { return Instance(); }
    uint32_t InitializePlatformInfo() { return 0; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional);
};

}  // namespace fe
