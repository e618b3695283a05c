// Synchronisation of pipes and blocks.
#pragma once

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id, ASIM_SITE)
{
    if constexpr (event == HardEvent::M_MTE1) TPipe::asim_takes_preset(id, false, site);
    asim::issue(site, "kernel.set_flag", event, id);
}
template <HardEvent event>
void WaitFlag(int32_t id, ASIM_SITE)
{
    if constexpr (event == HardEvent::M_MTE1)
        if (TPipe::asim_takes_preset(id, true, site)) return;
    asim::issue(site, "kernel.wait_flag", event, id);
}
template <pipe_t pipe> void PipeBarrier(ASIM_SITE) { pipe_barrier(pipe, site); }

template <pipe_t source, pipe_t destination>
struct TQueSync {
    void SetFlag(TEventID id, ASIM_SITE) { set_flag(source, destination, id, site); }
    void WaitFlag(TEventID id, ASIM_SITE) { wait_flag(source, destination, id, site); }
};

struct Mutex {
    template <pipe_t pipe> static void Lock(MutexID id, ASIM_SITE) { asim::issue(site, "kernel.Mutex.lock", pipe, id); }
    template <pipe_t pipe> static void Unlock(MutexID id, ASIM_SITE) { asim::issue(site, "kernel.Mutex.unlock", pipe, id); }
};

enum class MemDsbT { ALL, DDR, UB, SEQ };
ASIM_ENUM(CacheLine, SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE)
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// Scalar accesses take effect in order here, so waits and prefetches do nothing.
template <MemDsbT> void DataSyncBarrier() {}
template <typename T> void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
// Launches do not overlap.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool = false> void SetNextTaskStart() {}
template <bool = false> void WaitPreTaskEnd() {}

template <typename T, CacheLine lines, DcciDst target = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, ASIM_SITE)
{
    if constexpr (target == DcciDst::CACHELINE_UB) return;
    else if constexpr (lines == CacheLine::ENTIRE_DATA_CACHE) asim::issue(site, "own.clean_entire_cache");  // any tensor will do
    else asim::issue(site, "kernel.data_cache_clean_and_invalid", tensor, lines);
}
template <typename T, CacheLine, DcciDst>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}

struct SyncAllConfig { pipe_t triggerPipe, waitPipe; };
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG{PIPE_ALL, PIPE_ALL};

template <bool aivOnly = true, const SyncAllConfig& = DEFAULT_SYNC_ALL_CONFIG>
void SyncAll(ASIM_SITE) { asim::ask(site, "kernel.sync_all", asim::keyword("aiv_only"), aivOnly); }

#define ASIM_WORKSPACES const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub

template <bool aivOnly = true>
void SyncAll(ASIM_WORKSPACES, int32_t blocks = 0, ASIM_SITE)
{
    asim::ask(site, "kernel.sync_all", gm, ub, blocks, asim::keyword("aiv_only"), aivOnly);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, ASIM_SITE) { asim::ask(site, "kernel.cross_core_set_flag", mode, pipe, id); }
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, ASIM_SITE) { asim::ask(site, "kernel.cross_core_wait_flag", id, mode, pipe); }

template <pipe_t pipe> void NotifyEvent(uint16_t id, ASIM_SITE) { CrossCoreSetFlag<2, pipe>(id, site); }
template <pipe_t pipe = PIPE_S, uint8_t mode = 0>
void WaitEvent(uint16_t id, ASIM_SITE) { CrossCoreWaitFlag<mode, pipe>(id, site); }
inline void SetSyncBaseAddr(uint64_t) {}  // the flags are not in global memory here

template <bool = true>
void IBSet(ASIM_WORKSPACES, int32_t block, int32_t id, ASIM_SITE) { asim::ask(site, "kernel.ib_set", gm, ub, block, id); }
template <bool = true>
void IBWait(ASIM_WORKSPACES, int32_t block, int32_t id, ASIM_SITE) { asim::ask(site, "kernel.ib_wait", gm, ub, block, id); }

inline void InitDetermineComputeWorkspace(ASIM_WORKSPACES) {}
inline void WaitPreBlock(ASIM_WORKSPACES, ASIM_SITE) { asim::ask(site, "kernel.wait_pre_block", gm, ub); }
inline void NotifyNextBlock(ASIM_WORKSPACES, ASIM_SITE) { asim::ask(site, "kernel.notify_next_block", gm, ub); }

enum class PipeMode { SCALAR_MODE, MTE3_MODE, MAX };

template <PipeMode>
class GroupBarrier {
public:
    GroupBarrier(uint8_t* workspace, uint32_t arrivers, uint32_t waiters)
        : workspace(workspace), arrivers(arrivers), waiters(waiters) {}
    void Arrive(uint32_t index, ASIM_SITE) { asim::ask(site, "method.arrive", twin(site), index); }
    void Wait(uint32_t index, ASIM_SITE) { asim::ask(site, "method.wait", twin(site), index); }
    uint64_t GetWorkspaceLen() const { return 512 * std::max(arrivers, waiters); }

private:
    asim_value twin(const asim::Site& site) const
    {
        return object.get(site, "kernel.GroupBarrier", asim::in_global_memory(workspace), arrivers, waiters);
    }
    uint8_t* workspace;
    uint32_t arrivers, waiters;
    asim::Twin object;
};

}  // namespace AscendC
