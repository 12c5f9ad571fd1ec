// Packets of 2 x 4 rays. Compiled with -mavx2 -mfma, and called only where those run.
#include "cpu_vectors.h"

namespace von {
namespace {

struct Avx2 {
  typedef float F __attribute__((vector_size(32)));
  typedef int I __attribute__((vector_size(32)));
  static constexpr int kRows = 2, kColumns = 4;

  static VON_INLINE unsigned Bits(I mask) { return _mm256_movemask_ps(reinterpret_cast<F>(mask)); }

  // Within each 128 bits, `low` gets the pairs of the first two lanes and `high` the others.
  static VON_INLINE void Interleave(F near, F far, F& low, F& high) {
    low = _mm256_unpacklo_ps(near, far);
    high = _mm256_unpackhi_ps(near, far);
  }

  static VON_INLINE void LoadPairs(const float* row, const uint32_t* at, F& near, F& far) {
    const F a = _mm256_set_m128(LoadTwoPairs(row + at[4], row + at[5]),
                                LoadTwoPairs(row + at[0], row + at[1]));
    const F b = _mm256_set_m128(LoadTwoPairs(row + at[6], row + at[7]),
                                LoadTwoPairs(row + at[2], row + at[3]));
    near = _mm256_shuffle_ps(a, b, 0x88);
    far = _mm256_shuffle_ps(a, b, 0xdd);
  }

  static VON_INLINE void FromOctets(const __m256 (&octets)[8], F (&ends)[2][4]) {
    VON_UNROLL
    for (int k = 0; k < 4; ++k) {
      ends[0][k] = _mm256_permute2f128_ps(octets[k], octets[k + 4], 0x20);
      ends[1][k] = _mm256_permute2f128_ps(octets[k], octets[k + 4], 0x31);
    }
    Transpose(ends[0]);
    Transpose(ends[1]);
  }

  static VON_INLINE void ToOctets(const F (&ends)[2][4], __m256 (&octets)[8]) {
    F quads[2][4];
    std::memcpy(quads, ends, sizeof quads);
    Transpose(quads[0]);
    Transpose(quads[1]);
    VON_UNROLL
    for (int k = 0; k < 4; ++k) {
      octets[k] = _mm256_permute2f128_ps(quads[0][k], quads[1][k], 0x20);
      octets[k + 4] = _mm256_permute2f128_ps(quads[0][k], quads[1][k], 0x31);
    }
  }

  // 4 x 4, within each 128 bits.
  static VON_INLINE void Transpose(F (&m)[4]) {
    const F a = _mm256_unpacklo_ps(m[0], m[1]), b = _mm256_unpacklo_ps(m[2], m[3]);
    const F c = _mm256_unpackhi_ps(m[0], m[1]), d = _mm256_unpackhi_ps(m[2], m[3]);
    m[0] = _mm256_shuffle_ps(a, b, 0x44);
    m[1] = _mm256_shuffle_ps(a, b, 0xee);
    m[2] = _mm256_shuffle_ps(c, d, 0x44);
    m[3] = _mm256_shuffle_ps(c, d, 0xee);
  }
};

}  // namespace

const CpuPath kAvx2Path = MakePath<VectorLanes<Avx2>>("avx2");

}  // namespace von
