// The built-ins of the scalar unit: bit counts, special registers and the data cache.
#pragma once

enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

inline int64_t bcnt0(uint64_t bits) { return AscendC::GetBitCount<0>(bits); }
inline int64_t bcnt1(uint64_t bits) { return AscendC::GetBitCount<1>(bits); }
inline int64_t sff0(uint64_t bits) { return AscendC::GetSFFValue<0>(bits); }
inline int64_t sff1(uint64_t bits) { return AscendC::GetSFFValue<1>(bits); }
inline int64_t clz(uint64_t bits) { return AscendC::CountLeadingZero(bits); }
inline int64_t sflbits(int64_t bits) { return AscendC::CountBitsCntSameAsSignBit(bits); }
inline uint64_t sbitset0(uint64_t bits, int64_t index) { return bits & ~(1ULL << (index & 63)); }
inline uint64_t sbitset1(uint64_t bits, int64_t index) { return bits | 1ULL << (index & 63); }

inline int64_t get_ctrl(ASIM_SITE) { return asim::ask(site, "kernel.get_ctrl_spr", 0, 63).number; }
inline void set_ctrl(uint64_t bits, ASIM_SITE) { asim::ask(site, "raw.set_ctrl", bits); }
inline int64_t get_sys_cnt(ASIM_SITE) { return AscendC::GetSystemCycle(site); }
inline void set_ffts_base_addr(uint64_t address) { AscendC::SetSyncBaseAddr(address); }
inline void trap(ASIM_SITE) { asim::refuse(site, "assertion", "the kernel called trap"); }
inline uint64_t get_para_base(ASIM_SITE) { asim::refuse(site, "unsupported", "get_para_base is not supported"); }

// Kernels cast the result to a pointer. On a vector core that is one into UB, which they may load and store through.
inline uint64_t get_imm(uint64_t address, ASIM_SITE)
{
    if (ASIM_CORE_TYPE != AscendC::AIV) return address;
    const asim_value start = ASIM_AT(UB, asim::Address((uint8_t*)nullptr));
    return asim::send(&asim_host_table::expose, site, "own.touch", &start, 1).number + address;
}

inline void dsb(mem_dsb_t) {}  // scalar accesses take effect in order here
inline void dcci(asim::Address address, uint64_t lines, uint64_t target = CACHELINE_OUT, ASIM_SITE)
{
    if (target == CACHELINE_UB) return;
    if (lines == ENTIRE_DATA_CACHE) asim::issue(site, "own.clean_entire_cache");
    else asim::issue(site, "kernel.data_cache_clean_and_invalid", ASIM_AT(GM, address), "SINGLE_CACHE_LINE");
}
