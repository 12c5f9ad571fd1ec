// Marches a band of the image in packets of neighbouring rays, one ray in each vector lane.
#ifndef VON_CPU_PACKETS_H_
#define VON_CPU_PACKETS_H_

#include <cstring>

#include "compositing.h"
#include "cpu_path.h"

namespace von {

// Beyond what sampling.h asks for, `Lanes` gives a packet's kRows and kColumns, and Any(F > limit).
template <int kMode, class Lanes>
class Packet {
  using F = typename Lanes::F;
  using S = Sample<kMode, F>;
  static constexpr int kLanes = Lanes::kRows * Lanes::kColumns;
  // Longer rays are retraced, one stretch of this many samples at a time.
  static constexpr int kRemembered = 256;

 public:
  VON_INLINE Packet(const VonMarch& march, const Grid& grid, int item, int top, int left)
      : march_(march),
        grid_(grid),
        item_(item),
        top_(top),
        left_(left),
        volume_(march.volumes + item * VolumeFloats(march)),
        ray_(grid, march.frames + int64_t{item} * kFrameFloats,
             EachLane([&](int lane) { return Row(lane); }),
             EachLane([&](int lane) { return Column(lane); })) {
    float first = grid.num_samples, end = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      first = Min(Lane(ray_.first, lane), first);
      end = Max(Lane(ray_.end, lane), end);
    }
    first_ = first;
    end_ = end;
  }

  VON_INLINE void Forward() const {
    auto whole = Stretch<kMode, F>::Empty();
    for (int j = first_; j < end_ && Lanes::Any(Lit(whole.clear)); ++j) {
      whole.Append(SampleAt<kMode, Lanes>(grid_, volume_, ray_, j));
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!InImage(lane)) continue;
      for (int c = 0; c < S::kOut; ++c) {
        march_.images[Pixel(lane) + c] = Develop<kMode>(Lane(whole.sum[c], lane));
      }
    }
  }

  VON_INLINE void Backward(float* volume_grad, double* frame_grad) const {
    if (first_ >= end_) return;
    F pixel_grad[S::kOut];
    for (int c = 0; c < S::kOut; ++c) {
      pixel_grad[c] = EachLane(
          [&](int lane) { return InImage(lane) ? march_.image_grads[Pixel(lane) + c] : 0.0f; });
    }
    Footprint<kMode, F> trail[kRemembered];
    int end = end_;
    const F sum = Trace(pixel_grad, trail, end);
    const F gain = EachLane([&](int lane) { return DevelopSlope<kMode>(Lane(sum, lane)); });

    RayGradient<F> ray_grad;
    F behind = {};
    for (int j = end - 1; j >= first_; --j) {
      if (j < end - kRemembered) Trace(pixel_grad, trail, end = j + 1);
      F value_grad[S::kIn];
      trail[j % kRemembered].Unwind(grid_, pixel_grad, gain, behind, value_grad);
      const Cell<Lanes, S::kIn> cell(grid_, ray_, j);
      if (frame_grad) cell.Steer(grid_, volume_, value_grad, j, ray_grad);
      if (volume_grad) cell.Add(grid_, volume_grad, value_grad);
    }
    for (int element = 0; frame_grad && element < kFrameFloats; ++element) {
      const F shares = ray_grad.OfFrame(grid_, ray_, element);
      float total = 0;
      for (int lane = 0; lane < kLanes; ++lane) total += Lane(shares, lane);
      frame_grad[element] += total;
    }
  }

 private:
  // Records the samples before `end`, which it lowers to where they stop mattering, and returns
  // the opacity channel's sum. The gradient of the first opaque sample depends on what it hides,
  // so a ray matters until it has been blocked twice.
  VON_INLINE F Trace(const F (&pixel_grad)[S::kOut], Footprint<kMode, F>* trail, int& end) const {
    auto front = Stretch<kMode, F>::Empty();
    F clear_since_blocked = Splat<F>(1);
    int j = first_;
    for (; j < end && Lanes::Any(Lit(clear_since_blocked)); ++j) {
      const S sample = SampleAt<kMode, Lanes>(grid_, volume_, ray_, j);
      trail[j % kRemembered] = Footprint<kMode, F>::Of(sample, front.clear, pixel_grad);
      clear_since_blocked *= Lit(front.clear) ? Splat<F>(1) : S::Clear(sample.density);
      front.Append(sample);
    }
    end = j;
    return front.sum[S::kOut - 1];
  }

  // False only once the transmittance has underflowed.
  static VON_INLINE auto Lit(F clear) { return Abs(clear) >= FLT_MIN; }

  static VON_INLINE float Lane(F values, int lane) {
    if constexpr (kLanes == 1) {
      return values;
    } else {
      return values[lane];
    }
  }
  template <class Function>
  static VON_INLINE F EachLane(Function function) {
    float lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = function(lane);
    F values;
    std::memcpy(&values, lanes, sizeof values);
    return values;
  }

  VON_INLINE int Row(int lane) const { return top_ + lane / Lanes::kColumns; }
  VON_INLINE int Column(int lane) const { return left_ + lane % Lanes::kColumns; }
  VON_INLINE bool InImage(int lane) const {
    return Row(lane) < march_.image_size && Column(lane) < march_.image_size;
  }
  VON_INLINE int64_t Pixel(int lane) const {
    return PixelOffset(march_, item_, Row(lane), Column(lane));
  }

  const VonMarch& march_;
  const Grid& grid_;
  const int item_, top_, left_;
  const float* const volume_;
  const Ray<F> ray_;
  int first_, end_;
};

template <class Lanes, class Visit>
VON_INLINE void EachPacket(const VonMarch& march, int item, int band, Visit visit) {
  WithMode(march.mode, [&](auto mode) {
    const Grid grid(march);
    const int bottom = Min((band + 1) * kBandRows, march.image_size);
    for (int left = 0; left < march.image_size; left += Lanes::kColumns) {
      for (int top = band * kBandRows; top < bottom; top += Lanes::kRows) {
        visit(Packet<mode.value, Lanes>(march, grid, item, top, left));
      }
    }
  });
}

template <class Lanes>
constexpr CpuPath MakePath(const char* name) {
  return {name,
          [](const VonMarch& march, int item, int band) {
            EachPacket<Lanes>(march, item, band, [](const auto& packet) { packet.Forward(); });
          },
          [](const VonMarch& march, int item, int band, float* volume_grad, double* frame_grad) {
            EachPacket<Lanes>(march, item, band, [=](const auto& packet) {
              packet.Backward(volume_grad, frame_grad);
            });
          }};
}

}  // namespace von
#endif  // VON_CPU_PACKETS_H_
