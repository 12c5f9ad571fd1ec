#include "cpu_launcher.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "cpu_path.h"
#include "layout.h"

namespace von {
namespace {

// Less work than this does not pay for waking a thread.
constexpr double kSamplesPerWorker = 1 << 16;

const CpuPath& BestPath() {
#ifdef __x86_64__
  const char* setting = std::getenv("VON_TF_CPU");
  const std::string_view limit = setting ? setting : "";
  if (limit != kPortablePath.name && __builtin_cpu_supports("avx2") &&
      __builtin_cpu_supports("fma")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
    return wide && limit != kAvx2Path.name ? kAvx512Path : kAvx2Path;
  }
#endif
  return kPortablePath;
}

const CpuPath& PathFor(const VonMarch& m) { return m.size[2] > 1 ? BestPath() : kPortablePath; }

int Bands(const VonMarch& m) { return DivideUp(m.image_size, kBandRows); }

int Workers(const VonMarch& m, int threads) {
  const double bands = double{1} * m.batch * Bands(m);
  const double samples = double{1} * m.batch * m.image_size * m.image_size * m.num_samples;
  return std::max(1.0, std::min({double{1} * threads, bands, samples / kSamplesPerWorker}));
}

// The backward pass's fixed division of labour. All bands of all items stand in one line, and each
// worker takes an equal piece of it. Whoever starts an item writes straight to its gradient, so a
// worker needs scratch only for its first item, and only if it joins that one midway.
class Shares {
 public:
  Shares(const VonMarch& m, int threads)
      : workers(Workers(m, threads)),
        batch_(m.batch),
        sharers_(m.batch ? DivideUp(workers, std::min(m.batch, workers)) : 1),
        per_sharer_(DivideUp(Bands(m), sharers_)) {}

  int PerItem() const { return sharers_ * per_sharer_; }
  int64_t Start(int worker) const { return int64_t{batch_} * PerItem() * worker / workers; }
  int FirstItem(int worker) const { return Start(worker) / PerItem(); }
  bool JoinsMidway(int worker) const { return Start(worker) % PerItem() != 0; }
  // Bands are dealt out like cards, since the middle ones cost most. May lie beyond the image.
  int Band(int place) const { return place % per_sharer_ * sharers_ + place / per_sharer_; }

  const int workers;

 private:
  const int batch_, sharers_, per_sharer_;
};

// One worker's share of its first item's gradient, when it joins midway.
struct Partial {
  int item = -1;
  float* volume = nullptr;
  std::array<double, kFrameFloats> frame = {};
};

void AddPartials(const VonMarch& m, const Pool& pool, const std::vector<Partial>& partials) {
  const int64_t floats = VolumeFloats(m);
  const int workers = partials.size();
  const auto add_slice = [&](int slice) {
    const int64_t begin = floats * slice / workers, end = floats * (slice + 1) / workers;
    for (const Partial& partial : partials) {
      if (!partial.volume) continue;
      float* total = m.volume_grads + partial.item * floats;
      for (int64_t i = begin; i < end; ++i) total[i] += partial.volume[i];
    }
  };
  if (std::any_of(partials.begin(), partials.end(), [](auto& p) { return p.volume; })) {
    pool.run(workers, add_slice);
  }
  for (const Partial& partial : partials) {
    for (int i = 0; m.frame_grads && partial.item >= 0 && i < kFrameFloats; ++i) {
      m.frame_grads[int64_t{partial.item} * kFrameFloats + i] += partial.frame[i];
    }
  }
}

}  // namespace

void ForwardCpu(const VonMarch& m, const Pool& pool) {
  const CpuPath& path = PathFor(m);
  const int bands = Bands(m);
  std::atomic<int64_t> next = 0;
  pool.run(Workers(m, pool.threads), [&](int) {
    for (int64_t i = next++; i < int64_t{m.batch} * bands; i = next++) {
      path.forward(m, i / bands, i % bands);
    }
  });
}

int64_t BackwardScratchFloats(const VonMarch& m, int threads) {
  const Shares shares(m, threads);
  int volumes = 0;
  for (int worker = 0; worker < shares.workers; ++worker) volumes += shares.JoinsMidway(worker);
  return m.volume_grads ? volumes * VolumeFloats(m) : 0;
}

void BackwardCpu(const VonMarch& m, const Pool& pool, float* scratch) {
  const CpuPath& path = PathFor(m);
  const Shares shares(m, pool.threads);
  const int64_t floats = VolumeFloats(m);
  std::vector<Partial> partials(shares.workers);
  for (int worker = 0, used = 0; worker < shares.workers; ++worker) {
    if (!shares.JoinsMidway(worker)) continue;
    partials[worker].item = shares.FirstItem(worker);
    if (m.volume_grads) partials[worker].volume = scratch + used++ * floats;
  }

  pool.run(shares.workers, [&](int worker) {
    const int64_t end = shares.Start(worker + 1);
    for (int64_t at = shares.Start(worker); at < end;) {
      const int64_t item = at / shares.PerItem(), item_start = item * shares.PerItem();
      const bool owns = at == item_start;
      float* volume = partials[worker].volume;
      if (owns && m.volume_grads) volume = m.volume_grads + item * floats;
      if (volume) std::fill_n(volume, floats, 0.0f);
      std::array<double, kFrameFloats> frame = {};
      for (; at < std::min(end, item_start + shares.PerItem()); ++at) {
        path.backward(m, item, shares.Band(at - item_start), volume,
                      m.frame_grads ? frame.data() : nullptr);
      }
      if (!owns) {
        partials[worker].frame = frame;
      } else if (m.frame_grads) {
        std::copy(frame.begin(), frame.end(), m.frame_grads + item * kFrameFloats);
      }
    }
  });
  AddPartials(m, pool, partials);
}

}  // namespace von

const char* von_cpu_path() { return von::BestPath().name; }
