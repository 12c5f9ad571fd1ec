// A backward pass in which threads share one item's gradient, with no copies and no atomics.
// It applies when bands that are not neighbours in the image cannot touch the same voxel.
#ifndef VON_CPU_WEAVE_H_
#define VON_CPU_WEAVE_H_

#include "cpu_launcher.h"
#include "cpu_path.h"

namespace von {

// Whether, in every item, a plane with room to spare parts the bands above each band from those
// below it.
bool OnlyNeighbouringBandsMeet(const VonMarch& march);

// Runs the even bands, and each odd one once its neighbours are done. So the order in which a voxel
// is added to does not depend on timing.
void BackwardWoven(const VonMarch& march, const CpuPath& path, const Pool& pool, int workers);

}  // namespace von
#endif  // VON_CPU_WEAVE_H_
