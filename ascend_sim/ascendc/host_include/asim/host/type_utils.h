// The names of element types and formats.
#pragma once

#include "asim/host/basics.h"

namespace ge {

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type);
    static std::string FormatToSerialString(Format format);
    static DataType SerialStringToDataType(const std::string& name);
    static Format SerialStringToFormat(const std::string& name);

    static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
    static DataType AscendStringToDataType(const AscendString& name) { return SerialStringToDataType(name.GetString()); }
    static Format AscendStringToFormat(const AscendString& name) { return SerialStringToFormat(name.GetString()); }

    static bool GetDataTypeLength(DataType type, uint32_t& length)
    {
        const int size = GetSizeByDataType(type);
        if (size > 0) length = size;
        return size > 0;
    }
};

}  // namespace ge
