// The CPU launcher for callers that have no thread pool or allocator of their own.
#include <memory>
#include <new>
#include <thread>
#include <vector>

#include "cpu_launcher.h"
#include "layout.h"

namespace {

void RunOnNewThreads(int count, const std::function<void(int)>& task) {
  std::vector<std::thread> others;
  for (int i = 1; i < count; ++i) others.emplace_back(task, i);
  task(0);
  for (std::thread& other : others) other.join();
}

}  // namespace

const char* von_forward_cpu(const VonMarch* march, int threads) {
  if (const char* problem = von::SizeProblem(*march)) return problem;
  von::ForwardCpu(*march, {threads, RunOnNewThreads});
  return nullptr;
}

const char* von_backward_cpu(const VonMarch* march, int threads) {
  if (const char* problem = von::SizeProblem(*march)) return problem;
  const int64_t floats = von::BackwardScratchFloats(*march, threads);
  const std::unique_ptr<float[]> scratch(new (std::nothrow) float[floats]);
  if (!scratch) return "out of memory";
  von::BackwardCpu(*march, {threads, RunOnNewThreads}, scratch.get());
  return nullptr;
}
