// Packets of 4 x 4 rays. Compiled with AVX-512 F, DQ and VL, and called only where those run.
#include "cpu_vectors.h"

namespace von {
namespace {

struct Avx512 {
  typedef float F __attribute__((vector_size(64)));
  typedef int I __attribute__((vector_size(64)));
  static constexpr int kRows = 4, kColumns = 4;

  static VON_INLINE unsigned Bits(I mask) {
    return _mm512_movepi32_mask(reinterpret_cast<__m512i>(mask));
  }

  // Within each 128 bits, `low` gets the pairs of the first two lanes and `high` the others.
  static VON_INLINE void Interleave(F near, F far, F& low, F& high) {
    low = _mm512_unpacklo_ps(near, far);
    high = _mm512_unpackhi_ps(near, far);
  }

  static VON_INLINE void LoadPairs(const float* row, const uint32_t* at, F& near, F& far) {
    const F a = EveryOtherTwoPairs(row, at), b = EveryOtherTwoPairs(row, at + 2);
    near = _mm512_shuffle_ps(a, b, 0x88);
    far = _mm512_shuffle_ps(a, b, 0xdd);
  }

  static VON_INLINE void FromOctets(const __m256 (&octets)[16], F (&ends)[2][4]) {
    VON_UNROLL
    for (int k = 0; k < 4; ++k) {
      const F a = Join(octets[k], octets[k + 4]), b = Join(octets[k + 8], octets[k + 12]);
      ends[0][k] = _mm512_shuffle_f32x4(a, b, 0x88);
      ends[1][k] = _mm512_shuffle_f32x4(a, b, 0xdd);
    }
    Transpose(ends[0]);
    Transpose(ends[1]);
  }

  static VON_INLINE void ToOctets(const F (&ends)[2][4], __m256 (&octets)[16]) {
    F quads[2][4];
    std::memcpy(quads, ends, sizeof quads);
    Transpose(quads[0]);
    Transpose(quads[1]);
    VON_UNROLL
    for (int k = 0; k < 4; ++k) {
      const F a = _mm512_shuffle_f32x4(quads[0][k], quads[1][k], 0x44);
      const F b = _mm512_shuffle_f32x4(quads[0][k], quads[1][k], 0xee);
      Split(_mm512_shuffle_f32x4(a, a, 0xd8), octets[k], octets[k + 4]);
      Split(_mm512_shuffle_f32x4(b, b, 0xd8), octets[k + 8], octets[k + 12]);
    }
  }

  static VON_INLINE F EveryOtherTwoPairs(const float* row, const uint32_t* at) {
    const auto two = [&](int lane) { return LoadTwoPairs(row + at[lane], row + at[lane + 1]); };
    return Join(_mm256_set_m128(two(4), two(0)), _mm256_set_m128(two(12), two(8)));
  }
  static VON_INLINE F Join(__m256 low, __m256 high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
  }
  static VON_INLINE void Split(F both, __m256& low, __m256& high) {
    low = _mm512_castps512_ps256(both);
    high = _mm512_extractf32x8_ps(both, 1);
  }

  // 4 x 4, within each 128 bits.
  static VON_INLINE void Transpose(F (&m)[4]) {
    const F a = _mm512_unpacklo_ps(m[0], m[1]), b = _mm512_unpacklo_ps(m[2], m[3]);
    const F c = _mm512_unpackhi_ps(m[0], m[1]), d = _mm512_unpackhi_ps(m[2], m[3]);
    m[0] = _mm512_shuffle_ps(a, b, 0x44);
    m[1] = _mm512_shuffle_ps(a, b, 0xee);
    m[2] = _mm512_shuffle_ps(c, d, 0x44);
    m[3] = _mm512_shuffle_ps(c, d, 0xee);
  }
};

}  // namespace

const CpuPath kAvx512Path = MakePath<VectorLanes<Avx512>>("avx512");

}  // namespace von
