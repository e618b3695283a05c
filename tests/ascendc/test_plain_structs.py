"""The expected offsets follow the C++ ABI, worked by hand."""

import pytest

from ascend_sim.ascendc import plain_structs

KNOWN = {"uint8_t": (1, 1), "uint32_t": (4, 4), "int64_t": (8, 8)}


def test_numbers_arrays_and_nested_structs():
    text = """constexpr int CORES = 3; enum class Mode : uint8_t { A, B };
        #pragma pack(push, 1)
        struct Packed { uint8_t a; uint32_t b; };
        #pragma pack(pop)
        class Data {
        public:
            static constexpr int SPARE = 1;
            uint8_t flag = 0, other{1};
            void set(int x) { flag = x; }
            std::int64_t total = 0;
            own::Packed packed;
            uint32_t rows[CORES] = {0, 0};
            Mode mode = Mode::B;
        };""".replace("        ", "")
    assert plain_structs.lay_out(text, ["Data"], KNOWN) == [
        ("Packed", 5, [("a", "uint8_t", None, 0), ("b", "uint32_t", None, 1)]),
        ("Data", 40, [
            ("flag", "uint8_t", None, 0), ("other", "uint8_t", None, 1), ("total", "int64_t", None, 8),
            ("packed", "Packed", None, 16), ("rows", "uint32_t", 3, 24), ("mode", "uint8_t", None, 36),
        ]),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "body",
    [
        ": Base { uint8_t a; }", "{ uint8_t a : 3; }", "{ uint8_t* a; }", "{ Mode a; }", "{ uint8_t a[2 * 4]; }",
        "{ uint8_t a[2][2]; }", "{ alignas(8) uint8_t a; }", "{ union { uint8_t a; }; }", "{ Data a; }",
        "{ uint8_t a; } __attribute__((packed))", "{ uint8_t a; }; struct Data { uint32_t a; }",
    ],
)  # fmt: skip
def test_any_other_layout_is_not_guessed(body):
    assert plain_structs.lay_out(f"struct Data {body};", ["Data"], KNOWN) == []
