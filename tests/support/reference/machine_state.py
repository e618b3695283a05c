"""The model machine's registers and memory, and the instructions that move data between them."""

from support.reference.machine_lanes import PARTS, width


def split(data, size):
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def join(lanes, size):
    return b"".join((lane % 256**size).to_bytes(size, "little") for lane in lanes)


def zipped(a, b):
    return [lane for pair in zip(a, b, strict=True) for lane in pair]


def bits_of(data):
    return [byte >> at & 1 for byte in data for at in range(8)]


def bytes_of(bits):
    return sum(bit << at for at, bit in enumerate(bits)).to_bytes(len(bits) // 8, "little")


class RegTensor:
    """One or two 256-byte cells. Two hold the low and the high words."""

    def __init__(self, dtype, registers=1, cells=None):
        self.dtype, self.cells = dtype, cells or [bytearray(256) for _ in range(registers)]
        self.size = width(dtype)
        self.word = self.size // len(self.cells)
        self.count = 256 // self.word

    def view(self, dtype):
        return RegTensor(dtype, cells=self.cells)

    @property
    def reg(self):
        return [RegTensor(PARTS.get(self.dtype, "uint32"), cells=[cell]) for cell in self.cells]

    @property
    def lanes(self):
        words = zip(*(split(cell, self.word) for cell in self.cells), strict=True)
        return [sum(word << 8 * self.word * at for at, word in enumerate(lane)) for lane in words]

    def set(self, lanes):
        """Lanes that are not given become 0."""
        lanes = [*lanes, *[0] * self.count][: self.count]
        for at, cell in enumerate(self.cells):
            cell[:] = join([lane >> 8 * self.word * at for lane in lanes], self.word)


class MaskReg:
    def __init__(self, flags=(), size=1):
        self.set(flags, size)

    def set(self, flags, size=1):
        self.value = sum(int(flag) << size * lane for lane, flag in enumerate(flags))

    def active(self, size=1):
        return [self.value >> at & 1 for at in range(0, 256, size)]


class Tensor:
    def __init__(self, memory, dtype="uint8", address=0):
        self.memory, self.dtype, self.address, self.size = memory, dtype, address, width(dtype)

    def __getitem__(self, where):
        return Tensor(self.memory, self.dtype, self.address + where.start * self.size)

    def view(self, dtype):
        return Tensor(self.memory, dtype, self.address)

    def read(self, offset, size):
        return bytes(self.memory[self.address + offset :][:size])

    def write(self, offset, data):
        assert 0 <= self.address + offset <= len(self.memory) - len(data)
        self.memory[self.address + offset : self.address + offset + len(data)] = data


class AddrReg:
    def __init__(self, offset=0):
        self.offset = offset


class UnalignReg:
    """Holds the cached block for loads, or the pending bytes for stores."""

    data = b""


def find(kind, operands, default=None):
    return next((operand for operand in operands if isinstance(operand, kind)), default)


def distribution(dist, size):
    """The name, and the element width that it gives."""
    name, _, bits = dist.partition("_B")
    return name, int(bits) // 8 if bits else size


LOADS = {  # bytes read, and the lanes from the elements `m` of `w` bytes
    "NORM": (256, lambda m, w: m),
    "BRC": (4, lambda m, w: m[:1] * (256 // w)),
    "US": (128, lambda m, w: zipped(m, m)),
    "DS": (512, lambda m, w: m[::2]),
    "UNPACK": (128, lambda m, w: zipped(m, [0] * len(m))),
    "UNPACK4": (64, lambda m, w: [x for element in m for x in (element, 0, 0, 0)]),
    "BLK": (32, lambda m, w: m * 8),
    "E2B": (32, lambda m, w: [element for element in m[:8] for _ in range(32 // w)]),
    "DINTLV": (512, lambda m, w: m[::2] + m[1::2]),
}
MASK_LOADS = {"NORM": lambda b: b[:256], "US": lambda b: zipped(b[:128], b[:128]), "DS": lambda b: b[::2]}


class Transfers:
    RegTensor, MaskReg = RegTensor, MaskReg
    UnalignRegForLoad = UnalignRegForStore = UnalignReg
    ar = squeezed = 0

    def Pointer(self, tensor):
        return tensor[0:]

    def create_addr_reg(self, dtype, *pairs):
        return AddrReg(width(dtype) * sum(i * stride for i, stride in zip(pairs[::2], pairs[1::2], strict=True)))

    def local_mem_bar(self, earlier, later):
        """The model runs in program order."""

    def clear_spr(self):
        self.ar = 0

    def load_align(self, dst, *operands, dist="NORM", step=0, block_stride=None, repeat_stride=0):
        src, at = find(Tensor, operands), find(AddrReg, operands, AddrReg(32 * repeat_stride)).offset
        if isinstance(dst, MaskReg):
            dst.set(MASK_LOADS[dist](bits_of(src.read(at, 64))))
        elif block_stride is not None:
            active, per_block = find(MaskReg, operands).active(dst.size), 32 // dst.size
            wanted = [any(active[k * per_block :][:per_block]) for k in range(8)]
            blocks = [src.read(at + 32 * k * block_stride, 32) if wanted[k] else bytes(32) for k in range(8)]
            dst.cells[0][:] = b"".join(blocks)
        elif len(dst.cells) == 2:
            dst.set(split(src.read(at, 512), dst.size))
        else:
            name, size = distribution(dist, 1)
            footprint, arrange = LOADS[name]
            data = join(arrange(split(src.read(at, footprint), size), size), size)
            dst.cells[0][:] = data[:256]
            if name == "DINTLV":
                operands[0].cells[0][:] = data[256:]
        src.address += step * (32 if block_stride is not None else 1 if isinstance(dst, MaskReg) else src.size)

    def store_align(self, dst, src, *operands, dist="NORM", step=0, block_stride=None, repeat_stride=0):
        at = find(AddrReg, operands, AddrReg(32 * repeat_stride)).offset
        if isinstance(src, MaskReg):
            dst.write(at, bytes_of(src.active(2 if dist == "PACK" else 1)))
            dst.address += step
            return
        name, size = distribution(dist, src.size)
        lanes = split(join(src.lanes, src.size), size)
        if name == "FIRST_ELEMENT":
            dst.write(at, join(lanes[:1], size))
        elif name == "INTLV":
            dst.write(at, join(zipped(lanes, split(operands[0].cells[0], size)), size))
        else:
            slot = size // {"NORM": 1, "PACK": 2, "PACK4": 4}[name]
            for lane, active in enumerate(find(MaskReg, operands).active(size // len(src.cells))):
                block, byte = divmod(lane * slot, 32)
                if active:
                    stride = 1 if block_stride is None else block_stride
                    dst.write(at + 32 * block * stride + byte, join([lanes[lane]], slot))
        dst.address += step * (dst.size if block_stride is None else 32)

    def load_unalign_pre(self, ureg, src, areg=None):
        at = areg.offset if areg else 0
        ureg.data = src.read(at - (src.address + at) % 32, 32)

    def load_unalign(self, dst, ureg, src, areg=None, step=0):
        at, size = areg.offset if areg else 0, dst.count * dst.size
        skew = (src.address + at) % 32
        head = ureg.data[skew:] if skew else b""
        # The second register of a pair is loaded from wherever a step of at most one register leads.
        second = src.read(at + min(step * src.size or 256, 256), size - 256)
        dst.set(split(head + src.read(at + len(head), 256 - len(head)) + second, dst.size))
        self.load_unalign_pre(ureg, src, AddrReg(at + (step * src.size or size)))
        if areg:
            areg.offset += step * src.size
        else:
            src.address += step * src.size

    def store_unalign(self, dst, src, ureg, count=None):
        if isinstance(src, MaskReg):
            at, data = 0, bytes_of(src.active(dst.size))
        elif count is None:
            at, data = self.ar, join(src.lanes, src.size)[: self.squeezed]
        elif isinstance(count, AddrReg):
            at, data = count.offset, join(src.lanes, src.size)
        else:
            at, data = 0, join(src.lanes[:count], src.size)
        stream = ureg.data + data
        ready = max(0, len(stream) - (dst.address + at + len(data)) % 32)
        dst.write(at - len(ureg.data), stream[:ready])
        ureg.data = stream[ready:]
        if isinstance(count, AddrReg):
            count.offset += len(data)
        elif count is None and isinstance(src, RegTensor):
            self.ar += len(data)
        else:
            dst.address += len(data)

    def store_unalign_post(self, dst, ureg, step=None):
        at = self.ar if step is None else step.offset if isinstance(step, AddrReg) else 0
        dst.write(at - len(ureg.data), ureg.data)
        ureg.data = b""

    def load(self, dst, src):
        dst.set(split(src.read(0, dst.count * dst.size), dst.size))

    def store(self, dst, src, count=None):
        dst.write(0, join(src.lanes[:count], src.size))

    def gather(self, dst, src, index, mask=None):
        if isinstance(src, RegTensor):
            lanes = src.lanes
            dst.set([lanes[i % src.count] for i in index.lanes])
        else:
            picks = zip(index.lanes, mask.active(dst.word), strict=False)
            dst.set([split(src.read(i * src.size, src.size), src.size)[0] if on else 0 for i, on in picks])

    def gather_b(self, dst, src, index, mask):
        picks = zip(index.lanes[:8], mask.active(4), strict=False)
        dst.cells[0][:] = b"".join(src.read(at, 32) if on else bytes(32) for at, on in picks)

    def scatter(self, dst, src, index, mask):
        lanes = src.lanes[::2] if src.size == 1 else src.lanes
        for lane, i, on in zip(lanes, index.lanes, mask.active(max(src.word, 2)), strict=False):
            if on:
                dst.write(i * dst.size, join([lane], dst.size))
