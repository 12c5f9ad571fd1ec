// Voxel access for vector lanes. Two voxels along z are neighbours in memory and move as one,
// with plain loads: gather instructions are slower on most processors.
#ifndef VON_CPU_VECTORS_H_
#define VON_CPU_VECTORS_H_

#include <immintrin.h>

#include "cpu_packets.h"

namespace von {

// `Isa` has the vector types and the shuffles between "one vector per value" and "one run of
// values per lane", for pairs (one channel) and octets (RGBA).
template <class Isa>
struct VectorLanes : Isa {
  using F = typename Isa::F;
  using I = typename Isa::I;
  static constexpr int kLanes = sizeof(F) / sizeof(float);

  static VON_INLINE I ToInt(F value) { return __builtin_convertvector(value, I); }
  static VON_INLINE F ToFloat(I value) { return __builtin_convertvector(value, F); }

  static VON_INLINE void BlendRows(const Grid& grid, const float* volume, I index, const F (&x)[2],
                                   const F (&y)[2], F (&ends)[2][1]) {
    const Spilled<uint32_t> offsets(index);
    F near[4], far[4];
    VON_UNROLL
    for (int row = 0; row < 4; ++row) {
      Isa::LoadPairs(volume + grid.RowOffset(row), offsets.lanes, near[row], far[row]);
    }
    ends[0][0] = Bilinear(near, x[0], x[1], y[0], y[1]);
    ends[1][0] = Bilinear(far, x[0], x[1], y[0], y[1]);
  }

  static VON_INLINE void AddToRows(const Grid& grid, float* volume, I index, const F (&x)[2],
                                   const F (&y)[2], const F (&ends)[2][1]) {
    const Spilled<uint32_t> offsets(index);
    F pairs[4][2];
    VON_UNROLL
    for (int row = 0; row < 4; ++row) {
      const F weight = x[row >> 1] * y[row & 1];
      Isa::Interleave(ends[0][0] * weight, ends[1][0] * weight, pairs[row][0], pairs[row][1]);
    }
    asm("" : "+m"(pairs));
    VON_UNROLL
    for (int turn = 0; turn < kLanes; ++turn) {
      const int lane = LaneInTurn(turn);
      const size_t offset = offsets.lanes[lane];
      VON_UNROLL
      for (int row = 0; row < 4; ++row) {
        const Pair* from = reinterpret_cast<const Pair*>(&pairs[row][lane / 2 % 2]);
        *reinterpret_cast<Pair*>(volume + grid.RowOffset(row) + offset) +=
            from[lane / 4 * 2 + lane % 2];
      }
    }
  }

  static VON_INLINE void BlendRows(const Grid& grid, const float* volume, I index, const F (&x)[2],
                                   const F (&y)[2], F (&ends)[2][4]) {
    const Spilled<uint32_t> offsets(index);
    const Spilled<float> x0(x[0]), x1(x[1]), y0(y[0]), y1(y[1]);
    __m256 octets[kLanes];
    VON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      __m256 rows[4];
      VON_UNROLL
      for (int row = 0; row < 4; ++row) {
        rows[row] = _mm256_loadu_ps(volume + grid.RowOffset(row) + offsets.lanes[lane]);
      }
      octets[lane] = Bilinear(rows, x0.lanes[lane], x1.lanes[lane], y0.lanes[lane], y1.lanes[lane]);
    }
    Isa::FromOctets(octets, ends);
  }

  static VON_INLINE void AddToRows(const Grid& grid, float* volume, I index, const F (&x)[2],
                                   const F (&y)[2], const F (&ends)[2][4]) {
    const Spilled<uint32_t> offsets(index);
    __m256 octets[kLanes];
    Isa::ToOctets(ends, octets);
    const Spilled<float> weights[4] = {Spilled<float>(x[0] * y[0]), Spilled<float>(x[0] * y[1]),
                                       Spilled<float>(x[1] * y[0]), Spilled<float>(x[1] * y[1])};
    VON_UNROLL
    for (int turn = 0; turn < kLanes; ++turn) {
      const int lane = LaneInTurn(turn);
      VON_UNROLL
      for (int row = 0; row < 4; ++row) {
        float* pair = volume + grid.RowOffset(row) + offsets.lanes[lane];
        _mm256_storeu_ps(pair, _mm256_loadu_ps(pair) + octets[lane] * weights[row].lanes[lane]);
      }
    }
  }

  static VON_INLINE void Prefetch(const Grid& grid, const float* volume, I index) {
    const Spilled<uint32_t> offsets(index);
    VON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      VON_UNROLL
      for (int row = 0; row < 4; ++row) {
        __builtin_prefetch(volume + grid.RowOffset(row) + offsets.lanes[lane]);
      }
    }
  }

 private:
  typedef float Pair __attribute__((vector_size(8), aligned(4), may_alias));

  // Neighbouring rays write overlapping pairs, and a load that straddles a recent store stalls.
  static VON_INLINE constexpr int LaneInTurn(int turn) { return turn * 7 % kLanes; }

  // A vector's lanes in memory. Loading them from there is cheaper than extracting them, which
  // the compiler would do if it could see through the empty assembly.
  template <class Scalar>
  struct Spilled {
    alignas(F) Scalar lanes[kLanes];
    template <class Vector>
    VON_INLINE explicit Spilled(Vector vector) {
      std::memcpy(lanes, &vector, sizeof lanes);
      asm("" : "+m"(lanes));
    }
  };
};

// Two pairs of floats.
VON_INLINE __m128 LoadTwoPairs(const float* first, const float* second) {
  const __m128 low = _mm_castsi128_ps(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(first)));
  return _mm_loadh_pi(low, reinterpret_cast<const __m64*>(second));
}

}  // namespace von
#endif  // VON_CPU_VECTORS_H_
