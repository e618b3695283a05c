// Launches the kernels of another file, in each of the vendor's ways.
#include "aclrtlaunch_shift.h"
#include "step.h"
#include "tikicpulib.h"

extern "C" __global__ __aicore__ void remainder(GM_ADDR y);
extern "C" uint32_t aclrtlaunch_store(uint32_t blocks, aclrtStream stream, void* y, float value);

int main(int count, char**)
{
    int32_t* y = (int32_t*)AscendC::GmAlloc(128);
    y[0] = 25, y[16] = 38;
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    for (const int key : {1, 2}) {
        if (count == 1) ICPU_SET_TILING_KEY(key);
        ICPU_RUN_KF(remainder, 2, (uint8_t*)y);  // no key
        printf("%d %d ", y[0], y[16]);
    }
    Step step{100, 10};
    ACLRT_LAUNCH_KERNEL(shift)(1, nullptr, y, &step, 2, (1LL << 62) + 3);
    aclrtlaunch_store(1, nullptr, y + 16, 9.5f);
    aclrtSynchronizeDevice();
    printf("%d %d %g", y[0], y[16], remainder(7.0, 5.0 + count - 1));
    AscendC::GmFree(y);
}
