// Spreads a march over CPU threads. Callers check SizeProblem first.
#ifndef VON_CPU_LAUNCHER_H_
#define VON_CPU_LAUNCHER_H_

#include <cstdint>
#include <functional>

#include "ray_march.h"

namespace von {

// The caller's thread pool: run(n, task) calls task(0) to task(n - 1) and waits for them all.
struct Pool {
  int threads;
  std::function<void(int, const std::function<void(int)>&)> run;
};

void ForwardCpu(const VonMarch& march, const Pool& pool);

// At most one volume for each thread but the first.
int64_t BackwardScratchFloats(const VonMarch& march, int threads);
// For a given number of threads, the result is the same to the bit in every run.
void BackwardCpu(const VonMarch& march, const Pool& pool, float* scratch);

}  // namespace von
#endif  // VON_CPU_LAUNCHER_H_
