// The C API's block indices, special registers, synchronisation and scalar calls.
#pragma once

#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_NOT_AIV ASCEND_IS_NOT_AIV
#define ASC_IS_NOT_AIC ASCEND_IS_NOT_AIC

// A macro keeps the built-in's default argument, which is the caller's line.
#define asc_init AscendC::InitSocState
#define asc_get_block_idx get_block_idx
#define asc_get_block_num get_block_num
#define asc_get_sub_block_id get_subblockid
#define asc_get_sub_block_num get_subblockdim
#define asc_get_system_cycle get_sys_cnt
#define asc_get_ctrl get_ctrl
#define asc_set_ctrl set_ctrl
#define asc_get_phy_buf_addr get_imm
#define asc_set_ffts_base_addr set_ffts_base_addr
#define asc_popc bcnt1
#define asc_zero_bits_cnt bcnt0
#define asc_ffs sff1
#define asc_ffz sff0
#define asc_clz clz
#define asc_sflbits sflbits
#define asc_set_nthbit sbitset1
#define asc_clear_nthbit sbitset0
#define asc_sync_notify set_flag
#define asc_sync_wait wait_flag
#define asc_sync_pipe pipe_barrier
#define asc_sync_data_barrier dsb

constexpr int64_t asc_get_vf_len() { return AscendC::GetVecLen(); }

inline void asc_sync(ASIM_SITE) { pipe_barrier(PIPE_ALL, site); }
inline void asc_sync_vec(ASIM_SITE) { pipe_barrier(PIPE_ALL, site); }
inline void asc_lock(pipe_t pipe, uint8_t mutex, ASIM_SITE) { asim::issue(site, "kernel.Mutex.lock", pipe, mutex); }
inline void asc_unlock(pipe_t pipe, uint8_t mutex, ASIM_SITE) { asim::issue(site, "kernel.Mutex.unlock", pipe, mutex); }

#define ASIM_C_CROSS_CORE(name, mode)                                                                  \
    inline void asc_sync_##name##_arrive(pipe_t pipe, int64_t id, ASIM_SITE)                           \
    { asim::ask(site, "kernel.cross_core_set_flag", mode, pipe, id); }                                 \
    inline void asc_sync_##name##_wait(pipe_t pipe, int64_t id, ASIM_SITE)                             \
    { asim::ask(site, "kernel.cross_core_wait_flag", id, mode, pipe); }
ASIM_C_CROSS_CORE(inter, 0) ASIM_C_CROSS_CORE(subblock, 1) ASIM_C_CROSS_CORE(block, 2) ASIM_C_CROSS_CORE(intra, 4)

inline void asc_dcci_single(asim::Address line, ASIM_SITE) { dcci(line, SINGLE_CACHE_LINE, CACHELINE_OUT, site); }
inline void asc_dcci_entire_out(ASIM_SITE) { asim::issue(site, "own.clean_entire_cache"); }
inline void asc_dcci_entire_all(ASIM_SITE) { asc_dcci_entire_out(site); }
