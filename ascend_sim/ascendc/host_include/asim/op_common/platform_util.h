// opbase's short forms of the platform's queries.
#pragma once

#include "asim/host/platform.h"
#include "log/log.h"

namespace Ops::Base {

#define ASIM_QUERY(Name, value) inline uint32_t Name(const gert::ExtendedKernelContext*) { return value; }
ASIM_QUERY(GetAivCoreNum, asim::chip_fact("vector_cores"))
ASIM_QUERY(GetAicCoreNum, asim::chip_fact("cube_cores"))
ASIM_QUERY(GetWorkspaceSize, asim::chip_fact("family.system_workspace_bytes"))
ASIM_QUERY(GetUbSize, asim::chip_fact("ub_bytes") - asim::Architecture::of_chip().withheld_bytes)
ASIM_QUERY(GetUbBlockSize, 32)
ASIM_QUERY(GetVRegSize, 256)
ASIM_QUERY(GetCacheLineSize, 256)
ASIM_QUERY(GetSectorCacheLineSize, 128)
ASIM_QUERY(GetNddmaDcacheSize, 8192)
ASIM_QUERY(GetSimtMaxThreadNum, 2048)
ASIM_QUERY(GetSimtMaxDCacheSize, 128 * 1024)
#undef ASIM_QUERY

}  // namespace Ops::Base
