// The path for any processor and any grid: packets of one ray.
#include "cpu_packets.h"

namespace von {
namespace {

struct Portable : OneLane {
  static constexpr int kRows = 1, kColumns = 1;
  static VON_INLINE unsigned Bits(bool condition) { return condition; }
  static VON_INLINE void Prefetch(const Grid&, const float*, I) {}
};

}  // namespace

const CpuPath kPortablePath = MakePath<Portable>("portable");

}  // namespace von
