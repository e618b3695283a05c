"""A finding quotes the right line in any encoding, and names the right buffer or none."""

import runpy
import sys

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.launch import buffer_names, call_sites


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "comment"),
    [(name, "向量加法\u2028") for name in ("utf-8", "utf-8-sig", "utf-16")] + [("gbk", "向量加法"), ("gbk", "加")],
)
def test_a_line_in_any_encoding(tmp_path, encoding, comment, newline):
    lines, path = [f"// {comment}", "\f", "int a;\f\v", f"Add(a); // {comment}"], tmp_path / "k.asc"
    path.write_bytes(newline.join(lines).encode(encoding))
    assert [call_sites.source_line(str(path), line) for line in range(6)] == ["", *lines, ""]


def test_another_encoding_and_an_edited_file(tmp_path):
    path = tmp_path / "k.asc"
    assert call_sites.source_line(str(path), 1) == ""
    path.write_bytes("// café\nAdd(a); // Größe\n".encode("latin-1"))
    assert call_sites.source_line(str(path), 2).startswith("Add(a); // Gr")
    path.write_text("new")
    assert call_sites.source_line(str(path), 1) == "new"


def test_a_python_kernel_with_a_coding_comment(tmp_path):
    line, path = "説明 = 'あ'; 領域 = kernel.alloc('int32', 8); 領域.get_value(8)", tmp_path / "k.py"
    path.write_text(f"# coding: euc-jp\nfrom ascend_sim import kernel\n\f\ndef body(x):\n {line}\n", "euc-jp")
    dev = sim.Device("Ascend910B4")
    with pytest.raises(sim.KernelError, match=r"buffer `領域`[\s\S]*k\.py:5  説明 = 'あ'; 領域 ="):
        dev.launch(runpy.run_path(str(path))["body"], 1, dev.empty(8, np.int32))


# A function's body, and the name of each buffer that it allocates.
PYTHON = {
    "a = alloc(); b = alloc().view(0)[8:]": ["a", "b"],
    "a, (b, c) = alloc(), [alloc(), alloc()]": ["a", "b", "c"],
    "a: int = (pipe\n .alloc(\n 1))": ["a"],
    "both = [alloc(), alloc()]": ["both[0]", "both[1]"],
    "for _ in 'xy': a, b = (alloc() for _ in 'ab')": ["a", "b", "a", "b"],
    "a, *b = [alloc() for _ in 'abc']": [None] * 3,
    "a, b = [(alloc(), alloc()) for _ in 'ab']": [None] * 4,
    "every = [alloc() for _ in 'ab']": [None] * 2,
    "total = str(alloc())": [None],
    "for _ in 'ab': tile = alloc()": ["tile"] * 2,
    "every = []\nfor _ in 'ab': t = alloc(); every.append(t)": [None] * 2,
    "every = {}\nfor i in 'ab': every[i] = alloc()": [None] * 2,
    "a = alloc(); b = alloc(); a, b = b, a": [None] * 2,
    "def make(): t = alloc(); return t[:8]\na = alloc(); b = make()": ["a", None],
    "def make(): t = alloc(); return t\na = make(); t = make()": [None, None],
    "def make(): t = alloc(); return t\nt = make()": ["t"],
    "self.a, self.b = alloc(), alloc()": ["self.a", "self.b"],
    "a = b = 0; pipe.init_buffer(a, 1); done = pipe.init_buffer(owner=b)": ["a", "b"],
    "for q in 'ab': pipe.init_buffer(q, 1)": [None] * 2,
    "def set_up(a): pipe.init_buffer(a, 1)\nb = 0; set_up(b)": [None],
}


@pytest.mark.parametrize("body", PYTHON)
def test_python_buffer_names(tmp_path, body):
    sites, path = [], tmp_path / "k.py"

    class Anything:
        def alloc(self, *args, **named):
            sites.append(call_sites.add_site(sys._getframe(1).f_code, sys._getframe(1).f_lasti))
            return self

        init_buffer = alloc
        view = __getitem__ = lambda self, _: self

    path.write_text("def body(self, pipe, alloc):\n    " + body.replace("\n", "\n    "))
    runpy.run_path(str(path))["body"](Anything(), Anything(), Anything().alloc)
    assert [call_sites.buffer_name(site, sites[:at].count(site)) for at, site in enumerate(sites)] == PYTHON[body]


# Code in which `@` marks the reported line, and the names of the buffers from that line.
CPP = {
    "@p.InitBuffer(idle, 64); p.InitBuffer(busy, 2, f(1, 2));": ["idle", "busy", "idle"],
    "@/* p.InitBuffer(old, 64); */ bool ok = p->InitBuffer(this->q, 64); // p.InitBuffer(b, 1);": ["this->q"] * 2,
    "@int n = 8; auto a = m.Alloc<half, 8>(), b = m.Alloc<half>(n);": ["a", "b"],
    "@LocalTensor<half> a(TPosition::VECIN, 0, 8), b(TPosition::VECIN, 32, 8);": ["a", "b"],
    "@LocalTensor<half> a(at, 0, 8), b(at, 32, 8);": [None, None],
    "@LocalTensor<half> a(b); auto c = LocalTensor<half>(at, 0, 8);": ["c"],
    "LocalTensor<half> a =\n@m.Alloc<half>(8);": ["a"],
    "p.InitBuffer(\nq[1],\n@ALIGN(64));": ["q[1]"],
    "@p.InitBuffer(a, 1); p.InitBuffer(\nb, 1);": [None, None],
    "@if (x) p.InitBuffer(a, 1); p.InitBuffer(b, 1);": [None, None],
    "for (int i = 0; i < 2; i++)\n@p.InitBuffer(a, 1); p.InitBuffer(b, 1);": [None] * 3,
    "@for (int i = 0; i < 2; i++) p.InitBuffer(q[i], 1);": [None, None],
    "for (auto& q : queues) {\n@p.InitBuffer(q, 1);\n}": [None, None],
    "void SetUp(TBuf<>& a, int n) {\nif (n) { n++; }\n@p.InitBuffer(a, 1);\n}": [None],
    "void Other(TBuf<>& a) { a.Get(); }\nvoid Init() {\n@p.InitBuffer(a, 1);\n}": ["a"],
    "auto Make() {\n@auto t = m.Alloc<half>(8);\nreturn t;\n}": [None],
    "@LocalTensor<half> both[] = {m.Alloc<half>(8), m.Alloc<half>(8)};": [None, None],
    "@auto pair = Join(m.Alloc<half>(8), 1);": [None],
    "#define set_up(q) p.InitBuffer(q, 1)\n@set_up(a); p.InitBuffer(b, 1);": [None, None],
}


@pytest.mark.parametrize("code", CPP)
def test_cpp_buffer_names(code):
    text, line = code.replace("@", ""), code.partition("@")[0].count("\n") + 1
    names = CPP[code]
    assert [buffer_names.in_cpp(text, line, ordinal) for ordinal in range(len(names))] == names
    assert buffer_names.in_cpp(text, line, None) == (names[0] if len(set(names)) == 1 else None)
