// How samples add up to a pixel, and the gradient of that, for host and device.
//
// With opacities a_j, colours c_j and transmittance T_j = prod_{k<j} (1 - a_k), a pixel is
// sum_j T_j a_j c_j. Let e_j be the image gradient dotted with c_j, and B_j what lies behind sample
// j is worth: B_{j-1} = a_j e_j + (1 - a_j) B_j. Then dL/da_j = T_j (e_j - B_j), with no division.
// The visual hull is the same sum with nothing hidden (T = 1, B = 0), followed by 1 - exp(-sum).
#ifndef VON_COMPOSITING_H_
#define VON_COMPOSITING_H_

#include <math.h>

#include "sampling.h"

namespace von {

template <int kMode, class F>
struct Sample {
  static constexpr int kIn = VolumeChannels(kMode), kOut = ImageChannels(kMode);
  static constexpr bool kHides = kMode != VON_VISUAL_HULL;
  static constexpr bool kSaturates = kHides && kMode != VON_SKETCH;

  F density;  // the opacity before it is capped at 1
  F colour[kOut];

  VON_INLINE Sample(const Grid& grid, const F (&value)[kIn], int sample) {
    density = value[kIn - 1] * grid.opacity_scale;
    VON_UNROLL
    for (int c = 0; c < kOut - 1; ++c) {
      colour[c] = kMode == VON_SKETCH ? Splat<F>(grid.Depth(sample)) : value[c];
    }
    colour[kOut - 1] = Splat<F>(1);
  }

  static VON_INLINE F Opacity(F density) {
    return kSaturates ? Min(Splat<F>(1), density) : density;
  }
  // The share of the light that passes.
  static VON_INLINE F Clear(F density) { return kHides ? 1.0f - Opacity(density) : Splat<F>(1); }
};

template <class F, int kCount>
VON_INLINE F Dot(const F (&a)[kCount], const F (&b)[kCount]) {
  F sum = a[0] * b[0];
  VON_UNROLL
  for (int c = 1; c < kCount; ++c) sum += a[c] * b[c];
  return sum;
}

// Consecutive samples of a ray, composited.
template <int kMode, class F>
struct Stretch {
  using S = Sample<kMode, F>;
  F clear;
  F sum[S::kOut];

  static VON_INLINE Stretch Empty() { return {Splat<F>(1), {}}; }

  VON_INLINE void Append(const S& behind) {
    Append(clear * S::Opacity(behind.density), behind.colour, S::Clear(behind.density));
  }
  VON_INLINE void Append(const Stretch& behind) { Append(clear, behind.sum, behind.clear); }

 private:
  VON_INLINE void Append(F weight, const F (&colour)[S::kOut], F passes) {
    VON_UNROLL
    for (int c = 0; c < S::kOut; ++c) sum[c] += weight * colour[c];
    clear *= passes;
  }
};

// A pixel's channel, from that channel's sum over the whole ray; and the derivative of that.
template <int kMode>
VON_INLINE float Develop(float sum) {
  return kMode == VON_VISUAL_HULL ? -expm1f(-sum) : sum;
}
template <int kMode>
VON_INLINE float DevelopSlope(float sum) {
  return kMode == VON_VISUAL_HULL ? expf(-sum) : 1.0f;
}

// What the way back along a ray needs to know of a sample.
template <int kMode, class F>
class Footprint {
  using S = Sample<kMode, F>;
  static constexpr bool kColoured = S::kIn > 1;

 public:
  VON_INLINE void Record(const S& sample, F transmittance, const F (&pixel_grad)[S::kOut]) {
    kept_[0] = sample.density;
    kept_[1] = transmittance;
    if constexpr (kColoured) kept_[2] = Dot(sample.colour, pixel_grad);
  }

  VON_INLINE F Opacity() const { return S::Opacity(kept_[0]); }
  VON_INLINE F Clear() const { return S::Clear(kept_[0]); }
  // e_j.
  VON_INLINE F Worth(const Grid& grid, int sample, const F (&pixel_grad)[S::kOut]) const {
    if constexpr (kColoured) {
      return kept_[2];
    } else {
      const F unread[1] = {};
      return Dot(S(grid, unread, sample).colour, pixel_grad);
    }
  }

  // The gradient of the sample's interpolated values, given e_j and B_j. For the visual hull,
  // `pixel_grad` and `worth` are short of the factor `gain`, which is DevelopSlope.
  VON_INLINE void Gradient(const Grid& grid, const F (&pixel_grad)[S::kOut], F gain, F worth,
                           F behind, F (&value_grad)[S::kIn]) const {
    const F reach = S::kHides ? kept_[1] : gain;
    VON_UNROLL
    for (int c = 0; c < S::kIn - 1; ++c) value_grad[c] = reach * Opacity() * pixel_grad[c];
    const F slope = reach * (S::kHides ? worth - behind : worth) * grid.opacity_scale;
    value_grad[S::kIn - 1] = S::kSaturates ? (kept_[0] > 1.0f ? F{} : slope) : slope;
  }

 private:
  F kept_[kColoured ? 3 : 2];
};

template <int kMode, class Lanes>
VON_INLINE Sample<kMode, typename Lanes::F> SampleAt(const Grid& grid, const float* volume,
                                                     const Ray<typename Lanes::F>& ray,
                                                     int sample) {
  typename Lanes::F value[VolumeChannels(kMode)];
  Cell<Lanes, VolumeChannels(kMode)>(grid, ray, sample).Read(grid, volume, value);
  return {grid, value, sample};
}

}  // namespace von
#endif  // VON_COMPOSITING_H_
