// The marching code for one instruction set. It works on bands: a few image rows of one item.
#ifndef VON_CPU_PATH_H_
#define VON_CPU_PATH_H_

#include "ray_march.h"

namespace von {

constexpr int kBandRows = 8;

struct CpuPath {
  const char* name;
  void (*forward)(const VonMarch& march, int item, int band);
  // Adds to one item's gradients, either of which may be null.
  void (*backward)(const VonMarch& march, int item, int band, float* volume_grad,
                   double* frame_grad);
};

extern const CpuPath kPortablePath;
// These load two voxels along z at once, so they need a grid at least that deep.
extern const CpuPath kAvx2Path, kAvx512Path;

}  // namespace von
#endif  // VON_CPU_PATH_H_
