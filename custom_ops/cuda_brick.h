// Gathers a block's additions to the volume gradient in shared memory. Scattered atomic additions
// to global memory are the backward pass's main cost; a brick sends fewer, and in whole rows.
//
// Shared memory adds only integers natively, so a brick counts in units of about 2^-24 of the
// slab's largest gradient. A sample far below that largest one would lose precision, and bypasses
// it.
#ifndef VON_CUDA_BRICK_H_
#define VON_CUDA_BRICK_H_

#include <cuda_runtime.h>

#include "sampling.h"

namespace von {

constexpr int kBrickQuads = 1024;
// Rounding then moves a sample's weights by at most 2^-17: float32's spacing at voxel 64.
constexpr float kLeastUnits = 1 << 16;

// A box of voxels. Along z it is measured in floats, and holds whole groups of four.
struct Box {
  int low[3], extent[3];

  VON_INLINE int Quads() const { return extent[0] * extent[1] * (extent[2] / 4); }
  VON_INLINE bool Fits() const {
    return 1.0f * extent[0] * extent[1] * extent[2] <= 4 * kBrickQuads;
  }

  // Encloses, along one axis, the cells of samples [first, last] of all rays between the four
  // `corners`. Position is linear in row, column and sample, so its extremes are at the corners.
  VON_INLINE void Enclose(const Grid& grid, const Ray<float> (&corners)[4], int first, int last,
                          int axis, int channels) {
    float least = FLT_MAX, most = -FLT_MAX;
    VON_UNROLL
    for (int k = 0; k < 8; ++k) {
      const Ray<float>& ray = corners[k / 2];
      const float position = ray.middle[axis] + ray.step[axis] * grid.Offset(k % 2 ? last : first);
      least = Min(position, least);
      most = Max(position, most);
    }
    int begin = Min(Max(least, 0.0f), grid.last_cell[axis]);
    int end = int(Min(Max(most, 0.0f), grid.last_cell[axis])) + 2;
    if (axis == 2) {
      begin = begin * channels / 4 * 4;
      end = DivideUp(end * channels, 4) * 4;
    }
    low[axis] = begin;
    extent[axis] = end - begin;
  }
};

VON_INLINE void AddQuad(float* address, float4 quad, bool aligned) {
#if __CUDA_ARCH__ >= 900
  if (aligned) {
    atomicAdd(reinterpret_cast<float4*>(address), quad);
    return;
  }
#endif
  // A quad may reach past the end of its row, but only with zeros.
  if (quad.x != 0) atomicAdd(address, quad.x);
  if (quad.y != 0) atomicAdd(address + 1, quad.y);
  if (quad.z != 0) atomicAdd(address + 2, quad.z);
  if (quad.w != 0) atomicAdd(address + 3, quad.w);
}

// The bits of the largest magnitude in each channel, among a slab's gradients.
template <int kChannels>
struct Peaks {
  int bits[kChannels];

  // NaN counts as the largest of all.
  VON_INLINE void Include(const float (&value)[kChannels]) {
    VON_UNROLL
    for (int c = 0; c < kChannels; ++c) atomicMax(&bits[c], __float_as_int(value[c]) & INT32_MAX);
  }
  VON_INLINE float Of(int channel) const { return __int_as_float(bits[channel % kChannels]); }
};

template <int kChannels>
VON_INLINE bool AnyNonzero(const float (&values)[kChannels]) {
  bool any = false;
  VON_UNROLL
  for (int c = 0; c < kChannels; ++c) any |= values[c] != 0;
  return any;
}

template <int kThreads>
struct Brick {
  // No sum overflows, even if every thread adds the peak to the same voxel.
  static constexpr float kUnitsPerPeak = 0.99f * INT32_MAX / kThreads;
  int4 quads[kBrickQuads];

  VON_INLINE void Clear() {
    for (int i = threadIdx.x; i < kBrickQuads; i += kThreads) quads[i] = {};
  }

  // Adds a sample's gradient to the brick if it can, or else straight to `volume`.
  template <class Lanes, int kChannels>
  VON_INLINE void Add(const Grid& grid, const Box& box, const Peaks<kChannels>& peaks,
                      const Cell<Lanes, kChannels>& cell, const float (&value)[kChannels],
                      float* volume) {
    const int x = cell.corner[0] - box.low[0], y = cell.corner[1] - box.low[1];
    const int z = cell.corner[2] * kChannels - box.low[2];
    bool suits = box.Fits() && Min(Min(x, y), z) >= 0 && x + 2 <= box.extent[0] &&
                 y + 2 <= box.extent[1] && z + 2 * kChannels <= box.extent[2];
    float units[kChannels];
    VON_UNROLL
    for (int c = 0; c < kChannels; ++c) {
      // Peaks too extreme to scale by, NaN among them, admit only zeros.
      const float peak = peaks.Of(c);
      const bool scales = peak > 1e-30f && peak < 1e30f;
      units[c] = scales ? value[c] * __fdividef(kUnitsPerPeak, peak) : 0;
      suits &= value[c] == 0 || Abs(units[c]) >= kLeastUnits;
    }
    if (!suits) return cell.Add(grid, volume, value);

    int* start = &quads[0].x + (x * box.extent[1] + y) * box.extent[2] + z;
    VON_UNROLL
    for (int turn = 0; turn < kChannels; ++turn) {
      // Neighbours take different channels, and so different memory banks.
      const int channel = (turn + threadIdx.x) % kChannels;
      float amount = units[0];
      VON_UNROLL
      for (int c = 1; c < kChannels; ++c) amount = channel == c ? units[c] : amount;
      VON_UNROLL
      for (int k = 0; k < 8; ++k) {
        const int dx = k >> 2, dy = k >> 1 & 1, dz = k & 1;
        const float weight = cell.weight[0][dx] * cell.weight[1][dy] * cell.weight[2][dz];
        atomicAdd(start + (dx * box.extent[1] + dy) * box.extent[2] + dz * kChannels + channel,
                  __float2int_rn(weight * amount));
      }
    }
  }

  // Moves the brick's content to `volume`, and leaves it clear.
  template <int kChannels>
  VON_INLINE void Flush(const Grid& grid, const Box& box, const Peaks<kChannels>& peaks,
                        float* volume, bool aligned) {
    if (!box.Fits()) return;
    const auto restored = [&](int units, int channel) {
      return units ? units * (peaks.Of(channel) * (1 / kUnitsPerPeak)) : 0.0f;
    };
    const int per_row = box.extent[2] / 4, count = box.Quads();
    const float rows_per_quad = __fdividef(1, per_row),
                planes_per_row = __fdividef(1, box.extent[1]);
    for (int i = threadIdx.x; i < count; i += kThreads) {
      const int4 q = quads[i];
      if (!(q.x | q.y | q.z | q.w)) continue;
      quads[i] = {};
      // Exact for numbers this small, and much faster than integer division.
      const int row = (i + 0.5f) * rows_per_quad, x = (row + 0.5f) * planes_per_row;
      const int y = row - x * box.extent[1], z = (i - row * per_row) * 4;
      const int offset = (box.low[0] + x) * grid.stride[0] + (box.low[1] + y) * grid.stride[1];
      AddQuad(volume + offset + box.low[2] + z,
              {restored(q.x, 0), restored(q.y, 1), restored(q.z, 2), restored(q.w, 3)}, aligned);
    }
  }
};

}  // namespace von
#endif  // VON_CUDA_BRICK_H_
