#pragma once

struct Step {
    int32_t first, second;
};
