// The graph compiler's view of an operator. Code for it builds, but nothing calls that code, so this only declares.
#pragma once

#include <functional>
#include <memory>

#include "asim/host/basics.h"
#include "graph/tensor.h"

namespace ge {

using std::function, std::shared_ptr, std::string, std::vector;

class TensorDesc {
public:
    Shape GetShape() const;
    Shape GetOriginShape() const;
    Format GetFormat() const;
    Format GetOriginFormat() const;
    DataType GetDataType() const;
};

class Operator {
public:
    TensorDesc GetInputDesc(uint32_t index) const;
    TensorDesc GetOutputDesc(uint32_t index) const;
    TensorDesc GetInputDescByName(const char* name) const;
    TensorDesc GetOutputDescByName(const char* name) const;
    size_t GetInputsSize() const;
    size_t GetOutputsSize() const;
    graphStatus GetName(AscendString& name) const;
    graphStatus GetOpType(AscendString& type) const;
    graphStatus GetAttr(const char* name, bool& value) const;
    graphStatus GetAttr(const char* name, int32_t& value) const;
    graphStatus GetAttr(const char* name, int64_t& value) const;
    graphStatus GetAttr(const char* name, float& value) const;
    graphStatus GetAttr(const char* name, AscendString& value) const;
    graphStatus GetAttr(const char* name, std::string& value) const;
    graphStatus GetAttr(const char* name, std::vector<int64_t>& value) const;
};

}  // namespace ge

namespace asim::host {

struct Prototype {
    constexpr Prototype next() const { return {}; }
};

}  // namespace asim::host

// A prototype repeats the OpDef, which is what counts here.
#define REG_OP(Op) constexpr auto asim_prototype_##Op = ::asim::host::Prototype()
#define INPUT(...) next()
#define OPTIONAL_INPUT(...) next()
#define DYNAMIC_INPUT(...) next()
#define OUTPUT(...) next()
#define DYNAMIC_OUTPUT(...) next()
#define ATTR(...) next()
#define REQUIRED_ATTR(...) next()
#define DATATYPE(...) next()
#define OP_END_FACTORY_REG(Op) next();
