// TPipe, with its queues, scratch buffers and pools.
#pragma once

namespace asim {

// The base of TPipe and TBufPool.
class Arena {
public:
    template <typename Queue>
    bool InitBuffer(Queue& queue, int64_t buffers, int64_t bytes, ASIM_SITE)
    {
        return ask(site, "method.init_buffer", twin(site), queue.twin(site), buffers, bytes), true;
    }
    template <typename Buffer>
    bool InitBuffer(Buffer& buffer, int64_t bytes, ASIM_SITE)
    {
        return ask(site, "method.init_buffer", twin(site), buffer.twin(site), bytes), true;
    }
    template <typename Pool>
    bool InitBufPool(Pool& pool, int64_t bytes, ASIM_SITE)
    {
        return ask(site, "method.init_buf_pool", twin(site), pool.asim_twin(site), bytes), true;
    }
    template <typename Pool, typename Other>
    bool InitBufPool(Pool& pool, int64_t bytes, Other& shared, ASIM_SITE)
    {
        return ask(site, "method.init_buf_pool", twin(site), pool.asim_twin(site), bytes, shared.asim_twin(site)), true;
    }
    asim_value asim_twin(const Site& site) const { return twin(site); }
    void Reset(ASIM_SITE) { ask(site, "method.reset", twin(site)); }

protected:
    explicit Arena(const char* maker, AscendC::TPosition at = AscendC::TPosition::MAX) : maker(maker), at(at) {}
    asim_value twin(const Site& site) const
    {
        ++state(site).arena_calls;
        return at == AscendC::TPosition::MAX ? object.get(site, maker) : object.get(site, maker, at);
    }
    const char* maker;
    AscendC::TPosition at;  // a member named `position` would hide TBufPool's template parameter
    Twin object;
};

inline AscendC::LocalTensor<uint8_t> bytes_at(AscendC::TBufHandle handle) { return {view_of(handle), AscendC::TPosition::LCM}; }

inline AscendC::TBuffAddr address_of(AscendC::TBufHandle handle, AscendC::TPosition position, const Site& site)
{
    const auto bytes = bytes_at(handle);
    return {bytes.GetLength(), device_address(bytes.GetPhyAddr(0, site), is_in_ub(position), site), handle, uint8_t(position)};
}

// The buffers that a queue has given out, oldest first, for GetState. Each DeQue gives a buffer a new number.
class HeldBuffers {
public:
    bool has(AscendC::TBufHandle handle) const { return find(handle) < count; }
    void allocated(int64_t number)
    {
        if (count < CAPACITY) held[count++] = {number, number, false};
    }
    void enqueued(AscendC::TBufHandle handle)
    {
        if (!has(handle)) return;
        const Buffer buffer = held[find(handle)];
        freed(handle), held[count++] = {buffer.first, buffer.latest, true};
    }
    void dequeued(int64_t number)
    {
        int at = 0;
        while (at < count && !held[at].is_queued) ++at;
        if (at < count) held[at].latest = number, held[at].is_queued = false;
    }
    void freed(AscendC::TBufHandle handle)
    {
        int at = find(handle);
        for (count -= at < count; at < count; ++at) held[at] = held[at + 1];
    }

private:
    enum { CAPACITY = 64 };  // the buffers that a kernel may have
    struct Buffer { int64_t first, latest; bool is_queued; };
    int find(AscendC::TBufHandle handle) const
    {
        const int64_t number = view_of(handle).number;
        int at = 0;
        while (at < count && held[at].first != number && held[at].latest != number) ++at;
        return at;
    }
    Buffer held[CAPACITY];
    int count = 0;
};

}  // namespace asim

// The members of a program's own pool, which chooses its buffers' addresses itself.
#define EXTERN_IMPL_BUFPOOL(Pool, position, buffers)                                                         \
private:                                                                                                     \
    AscendC::TBufPool<position> asim_pool;                                                                   \
    uint8_t asim_buffers = 0;                                                                                \
                                                                                                             \
public:                                                                                                      \
    __aicore__ asim_value asim_twin(const asim::Site& site) const { return asim_pool.asim_twin(site); }      \
    __aicore__ void Init() { asim_buffers = 0; }                                                             \
    __aicore__ void Reset(ASIM_SITE) { asim_pool.Reset(site), Init(); }                                      \
    __aicore__ AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; }                                 \
    __aicore__ uint8_t GetCurBufSize() const { return asim_buffers; }                                        \
    __aicore__ void SetCurBufSize(uint8_t count) { asim_buffers = count; }                                   \
    __aicore__ uint32_t GetCurAddr(ASIM_SITE) const { return asim::ask(site, "own.seek", asim_twin(site)).number; } \
    __aicore__ void SetCurAddr(uint32_t address, ASIM_SITE) { asim::ask(site, "own.seek", asim_twin(site), address); }

namespace AscendC {

enum class TBufState : uint8_t { FREE, OCCUPIED, ENQUE, DEQUE };  // a card keeps only the first two

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition source, TPosition destination, int32_t depth, auto mask = 0>
class TQueBind {
    static constexpr TPosition position = destination == TPosition::GM || source == TPosition::CO1 ? source : destination;

public:
    template <typename T>
    LocalTensor<T> AllocTensor(ASIM_SITE)
    {
        const asim_result view = take(site, "alloc_tensor");
        return held.allocated(view.number), LocalTensor<T>(view, position);
    }
    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, ASIM_SITE) { tensor = AllocTensor<T>(site); }
    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, ASIM_SITE)
    {
        return command(site, "en_que", tensor), held.enqueued(tensor.GetBufferHandle()), true;
    }
    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T>& tensor, ASIM_SITE)
    {
        return call(site, "method.en_que", tensor, from, to), held.enqueued(tensor.GetBufferHandle()), true;
    }
    bool EnQue(TBufHandle handle, ASIM_SITE) { return EnQue(asim::bytes_at(handle), site); }
    template <typename T>
    LocalTensor<T> DeQue(ASIM_SITE)
    {
        const asim_result view = take(site, "de_que");
        return held.dequeued(view.number), LocalTensor<T>(view, position);
    }
    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(ASIM_SITE) { return DeQue<T>(site); }
    template <typename T>
    void DeQue(LocalTensor<T>& tensor, ASIM_SITE) { tensor = DeQue<T>(site); }
    TBufHandle DeQue(ASIM_SITE) { return DeQue<uint8_t>(site).GetBufferHandle(); }
    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, ASIM_SITE)
    {
        command(site, "free_tensor", tensor), held.freed(tensor.GetBufferHandle());
    }
    void FreeBuffer(TBufHandle handle, ASIM_SITE) { FreeTensor(asim::bytes_at(handle), site); }
    TBuffAddr GetBufferAddr(TBufHandle handle, ASIM_SITE) { return asim::address_of(handle, position, site); }
    template <typename T>
    TBufState GetState(const LocalTensor<T>& tensor) const
    {
        return held.has(tensor.GetBufferHandle()) ? TBufState::OCCUPIED : TBufState::FREE;
    }
    void FreeAllEvent(ASIM_SITE) { call(site, "method.free_all_event"); }
    bool HasIdleBuffer(ASIM_SITE) { return call(site, "method.has_idle_buffer").number; }
    bool HasTensorInQue(ASIM_SITE) { return call(site, "method.has_tensor_in_que").number; }
    bool VacantInQue(ASIM_SITE) { return call(site, "method.vacant_in_que").number; }
    int32_t GetTensorCountInQue(ASIM_SITE) { return call(site, "method.get_tensor_count_in_que").number; }

    // For a program's own pool. The buffers of one queue lie end to end, from the first one's address.
    void InitStartBufHandle(TBufHandle, uint8_t count, uint32_t) { buffers = count; }
    template <typename Pool>
    void InitBufHandle(Pool* pool, uint32_t index, TBufHandle, uint32_t address, uint32_t bytes, ASIM_SITE)
    {
        if (!index) asim::ask(site, "own.init_buffer_at", pool->asim_twin(site), address, twin(site), buffers, bytes);
    }

private:
    friend asim::Arena;
    uint8_t buffers = 0;
    asim::HeldBuffers held;
    asim_value twin(const asim::Site& site) const { return object.get(site, "own.queue", source, destination, depth); }
    template <typename... Arguments>
    asim_result call(const asim::Site& site, const char* name, const Arguments&... arguments) const
    {
        return asim::ask(site, name, twin(site), arguments...);
    }

    // The calls of a kernel's inner loop name the queue by the engine's number for it, so that they can be cached.
    template <typename Tensor>
    int64_t command(const asim::Site& site, const char* name, const Tensor& tensor)
    {
        if (!object.exists() || known_at != asim::running->arena_calls) {
            number = call(site, "own.queue_number").number, buffer_bytes = call(site, "own.queue_bytes").number;
            known_at = asim::running->arena_calls;
        }
        return asim::issue(site, "own.queue_command", name, number, tensor);
    }
    asim_result take(const asim::Site& site, const char* name)
    {
        const int64_t handle = command(site, name, asim_value{ASIM_IS_NEW_TENSOR, asim::code_of<uint8_t>});
        return {handle, 0, -1, buffer_bytes};
    }
    int64_t number = -1, buffer_bytes = 0;
    uint64_t known_at = 0;
    asim::Twin object;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

template <TPosition source, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<source, TPosition::TSCM, depth, mask>;

template <TPosition position = TPosition::LCM>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get(ASIM_SITE) { return {asim::ask(site, "method.get", twin(site), asim::type<T>()), position}; }
    template <typename T>
    LocalTensor<T> Get(uint32_t count, ASIM_SITE) { return GetWithOffset<T>(count, 0, site); }
    template <typename T>
    LocalTensor<T> AllocTensor(ASIM_SITE) { return Get<T>(site); }
    template <typename T>
    void FreeTensor(const LocalTensor<T>&) {}
    // A TBuf has a queue's calls, and they order nothing.
    template <typename T>
    void EnQue(const LocalTensor<T>&) {}
    bool EnQue(TBufHandle) { return true; }
    template <typename T>
    LocalTensor<T> DeQue(ASIM_SITE) { return Get<T>(site); }
    TBufHandle DeQue(ASIM_SITE) { return Get<uint8_t>(site).GetBufferHandle(); }
    void FreeBuffer(TBufHandle) {}
    TBuffAddr GetBufferAddr(TBufHandle handle, ASIM_SITE) { return asim::address_of(handle, position, site); }
    template <typename T>
    TBufState GetState(const LocalTensor<T>&) const { return TBufState::FREE; }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes, ASIM_SITE)
    {
        return {asim::ask(site, "method.get_with_offset", twin(site), asim::type<T>(), count, bytes), position};
    }
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <typename Pool>
    void InitBufHandle(Pool* pool, uint32_t, TBufHandle, uint32_t address, uint32_t bytes, ASIM_SITE)
    {
        asim::ask(site, "own.init_buffer_at", pool->asim_twin(site), address, twin(site), bytes);
    }

private:
    friend asim::Arena;
    asim_value twin(const asim::Site& site) const { return object.get(site, "kernel.TBuf", position); }
    asim::Twin object;
};

template <TPosition position, uint32_t buffers = 4>
class TBufPool : public asim::Arena {
public:
    static constexpr TPosition poolPos = position;
    TBufPool() : Arena("kernel.TBufPool", position) {}
};

using MutexID = uint8_t;

inline MutexID AllocMutexID(ASIM_SITE)
{
    uint32_t& taken = asim::state(site).mutexes;
    if (!~taken) asim::refuse(site, "out-of-range", "every mutex id is taken; give some back with ReleaseMutexID");
    const MutexID id = __builtin_ctz(~taken);
    taken |= 1U << id;
    return id;
}
inline void ReleaseMutexID(MutexID id, ASIM_SITE) { asim::state(site).mutexes &= ~(1U << id % 32); }

class TPipe : public asim::Arena {
public:
    TPipe(ASIM_SITE) : Arena("own.pipe"), made(site), older(asim::running ? asim::running->pipe : nullptr) { Init(); }
    ~TPipe()
    {
        if (object.exists()) Destroy(made);
        if (older && asim::running && asim::running->pipe == this) asim::running->pipe = older;
    }
    TPipe(const TPipe& other) : Arena(other), made(other.made) {}
    TPipe& operator=(const TPipe& other) { return Arena::operator=(other), *this; }

    void Init()
    {
        if (asim::running) asim::running->pipe = this, asim::running->preset_flags = 7;
    }
    void Destroy(ASIM_SITE) { clear_presets(site), asim::ask(site, "method.destroy", twin(site)), object = {}; }
    void DestroyWithoutPipeAll(ASIM_SITE) { clear_presets(site), Reset(site), object = {}; }

    template <HardEvent event>
    TEventID AllocEventID(ASIM_SITE) { return asim::ask(site, "method.alloc_event_id", twin(site), event).number; }
    template <HardEvent event>
    TEventID FetchEventID(ASIM_SITE) { return FetchEventID(event, site); }
    TEventID FetchEventID(HardEvent event, ASIM_SITE)
    {
        return asim::ask(site, "method.fetch_event_id", twin(site), event).number;
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id, ASIM_SITE) { asim::ask(site, "method.release_event_id", twin(site), event, id); }
    MutexID AllocMutexID(ASIM_SITE) { return AscendC::AllocMutexID(site); }
    void ReleaseMutexID(MutexID id, ASIM_SITE) { AscendC::ReleaseMutexID(id, site); }

    // On a cube core, a TPipe starts with M_MTE1 flags 0 to 2 set, and ends by waiting for them. Those sets order
    // nothing, so none is issued: the first wait is dropped instead.
    static bool asim_takes_preset(int32_t id, bool waits, const asim::Site& site)
    {
        asim::Running& block = asim::state(site);
        if (uint32_t(id) > 2 || !(block.preset_flags >> id & 1)) return false;
        block.preset_flags &= ~(1 << id);
        if (!waits || !asim::ask(site, "own.has_preset_flags").number) return false;
        return static_cast<TPipe*>(block.pipe)->twin(site), block.owed_waits |= 1 << id, true;
    }

private:
    static void clear_presets(const asim::Site& site)
    {
        asim::Running& block = asim::state(site);
        for (int id = 0; id < 3; ++id)
            if (block.owed_waits >> id & 1) asim::issue(site, "kernel.wait_flag", HardEvent::M_MTE1, id);
        block.preset_flags = block.owed_waits = 0;
    }
    asim::Site made;
    void* older = nullptr;  // what GetTPipePtr gave before, and gives again when a pipe that is only a member has gone
};

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor, ASIM_SITE)
{
    tensor = {asim::ask(site, "kernel.pop_stack_buffer", asim::type<T>()), position};
    return true;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(ASIM_SITE)
{
    if (!asim::state(site).pipe) asim::refuse(site, "queue-misuse", "GetTPipePtr needs a TPipe, but this block has none");
    return static_cast<AscendC::TPipe*>(asim::running->pipe);
}

namespace AscendC { using ::GetTPipePtr; }
