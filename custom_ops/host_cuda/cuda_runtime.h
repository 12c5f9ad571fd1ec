// Just enough of CUDA to run cuda_launcher.cu on the host, for tests. A block's threads are
// coroutines that run in turn from barrier to barrier, and blocks run one after another.
#ifndef VON_HOST_CUDA_RUNTIME_H_
#define VON_HOST_CUDA_RUNTIME_H_

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) int4 {
  int x, y, z, w;
};
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx;

namespace host_cuda {

constexpr unsigned kWarpSize = 32, kMaxThreads = 1024, kStackBytes = 1 << 15;

// Threads that wait for one another: a warp or the block.
struct Barrier {
  unsigned arrived, round;
  float values[2][kMaxThreads];
};

struct Thread {
  std::unique_ptr<char[]> stack;
  void* resume[5];
  bool running;
};

inline Barrier block, warps[kMaxThreads / kWarpSize];
inline Thread threads[kMaxThreads];
inline unsigned block_size, progress;
inline std::function<void()> kernel;
inline void* scheduler[5];

// These jumps, unlike swapcontext, make no system call.
[[gnu::noinline]] inline void JumpTo(void** target) { __builtin_longjmp(target, 1); }
[[gnu::noinline]] inline void Switch(void** from, void** to) {
  if (!__builtin_setjmp(from)) JumpTo(to);
}
inline void Yield() { Switch(threads[threadIdx.x].resume, scheduler); }

inline void ThreadMain() {
  for (;;) {
    Yield();
    kernel();
    threads[threadIdx.x].running = false;
    ++progress;
  }
}

[[gnu::noinline]] inline void Spawn(Thread& thread) {
  thread.stack.reset(new char[kStackBytes]);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {thread.stack.get(), 0, kStackBytes};
  makecontext(&context, ThreadMain, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Each warp runs as far as it can before the next starts, so a missing barrier gives wrong results.
inline void RunBlock() {
  for (threadIdx.x = 0; threadIdx.x < block_size; ++threadIdx.x) {
    if (!threads[threadIdx.x].stack) Spawn(threads[threadIdx.x]);
    threads[threadIdx.x].running = true;
  }
  while (std::any_of(threads, threads + block_size, [](auto& t) { return t.running; })) {
    const unsigned at_start = progress;
    for (unsigned first = 0; first < block_size;) {
      const unsigned before = progress;
      for (threadIdx.x = first; threadIdx.x < first + kWarpSize; ++threadIdx.x) {
        if (threads[threadIdx.x].running) Switch(scheduler, threads[threadIdx.x].resume);
      }
      if (progress == before) first += kWarpSize;
    }
    if (progress == at_start) {
      std::fputs("Not all threads reached a barrier or shuffle.\n", stderr);
      std::abort();
    }
  }
}

// Waits for all `count` threads, and returns the values they brought, by thread.
inline const float* Exchange(Barrier& barrier, unsigned count, float value) {
  const unsigned round = barrier.round;
  barrier.values[round % 2][threadIdx.x] = value;
  ++progress;
  if (++barrier.arrived == count) barrier.arrived = 0, ++barrier.round;
  while (barrier.round == round) Yield();
  return barrier.values[round % 2];
}

// A lane outside the caller's group of `width` stands for the caller itself.
inline float Shuffle(float value, int lane, int width) {
  const float* values = Exchange(warps[threadIdx.x / kWarpSize], kWarpSize, value);
  return lane < 0 || lane >= width ? value : values[threadIdx.x / width * width + lane];
}

}  // namespace host_cuda

inline int __syncthreads_or(int condition) {
  const float* votes = host_cuda::Exchange(host_cuda::block, host_cuda::block_size, condition);
  return std::any_of(votes, votes + host_cuda::block_size, [](float vote) { return vote != 0; });
}
inline void __syncthreads() { host_cuda::Exchange(host_cuda::block, host_cuda::block_size, 0); }
inline float __shfl_sync(unsigned, float value, int lane, int width) {
  return host_cuda::Shuffle(value, lane % width, width);
}
inline float __shfl_up_sync(unsigned, float value, int gap, int width) {
  return host_cuda::Shuffle(value, int(threadIdx.x % width) - gap, width);
}
inline float __shfl_down_sync(unsigned, float value, int gap, int width) {
  return host_cuda::Shuffle(value, threadIdx.x % width + gap, width);
}
inline float __shfl_xor_sync(unsigned, float value, int mask) {
  constexpr int kWidth = host_cuda::kWarpSize;
  return host_cuda::Shuffle(value, (threadIdx.x % kWidth) ^ mask, kWidth);
}

inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __float2int_rn(float value) { return std::nearbyint(value); }
inline float __fdividef(float a, float b) { return a / b; }
inline float4 __ldg(const float4* address) { return *address; }
inline void atomicAdd(float* address, float value) { *address += value; }
inline void atomicAdd(int* address, int value) { *address += value; }
inline void atomicMin(int* address, int value) { *address = std::min(*address, value); }
inline void atomicMax(int* address, int value) { *address = std::max(*address, value); }

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };
using cudaStream_t = void*;
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }

inline cudaError_t cudaMemsetAsync(void* address, int value, size_t bytes, cudaStream_t) {
  std::memset(address, value, bytes);
  return cudaSuccess;
}

template <class Kernel, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, Kernel kernel, Arguments... args) {
  const dim3 grid = config->gridDim;
  if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 ||
      config->blockDim.x > host_cuda::kMaxThreads) {
    return cudaErrorInvalidConfiguration;
  }
  host_cuda::block_size = config->blockDim.x;
  host_cuda::kernel = [=] { kernel(args...); };
  for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) host_cuda::RunBlock();
    }
  }
  return cudaSuccess;
}

#endif  // VON_HOST_CUDA_RUNTIME_H_
