// Runs one signature of a SavedModel with no Python in the process, through the loader that
// TF Serving uses. See docs/deployment.md.

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"

namespace {

namespace fs = std::filesystem;
namespace tf = tensorflow;

constexpr char kUsage[] =
    "usage: run_saved_model SAVED_MODEL SIGNATURE INPUTS OUTPUTS\n"
    "Reads INPUTS/NAME.bin for each input: raw numbers, batch first, in row-major order.\n"
    "Creates the folder OUTPUTS, with NAME.bin for each output, or NAME_INDEX.png for pictures.\n";

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

// The size of the file gives the size of the batch.
tf::Tensor ReadInput(const fs::path& path, const tf::TensorInfo& info) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  const std::string bytes{std::istreambuf_iterator<char>(file), {}};
  tf::TensorShape shape;
  for (int axis = 1; axis < info.tensor_shape().dim_size(); ++axis) {
    shape.AddDim(info.tensor_shape().dim(axis).size());
  }
  const size_t sample_bytes = shape.num_elements() * tf::DataTypeSize(info.dtype());
  if (bytes.empty() || sample_bytes == 0 || bytes.size() % sample_bytes != 0) {
    throw std::runtime_error(path.string() + " must hold whole samples of " +
                             tf::DataTypeString(info.dtype()) + shape.DebugString());
  }
  shape.InsertDim(0, bytes.size() / sample_bytes);
  tf::Tensor tensor(info.dtype(), shape);
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
  return tensor;
}

void WriteFile(const fs::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

void WriteOutput(const fs::path& folder, const std::string& name, const tf::Tensor& tensor) {
  if (tensor.dtype() != tf::DT_STRING) {
    return WriteFile(folder / (name + ".bin"), tensor.tensor_data());
  }
  for (int index = 0; index < tensor.NumElements(); ++index) {
    WriteFile(folder / (name + "_" + std::to_string(index) + ".png"),
              tensor.flat<tf::tstring>()(index));
  }
}

void Run(const std::string& model, const std::string& signature_name, const fs::path& inputs,
         const fs::path& outputs) {
  if (fs::exists(outputs)) throw std::runtime_error(outputs.string() + " exists already");
  tf::SavedModelBundle bundle;
  Check(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), model, {"serve"}, &bundle));
  const auto found = bundle.GetSignatures().find(signature_name);
  if (found == bundle.GetSignatures().end()) {
    throw std::runtime_error("no signature " + signature_name + ": see the model card");
  }

  std::vector<std::pair<std::string, tf::Tensor>> feeds;
  for (const auto& [name, info] : found->second.inputs()) {
    feeds.emplace_back(info.name(), ReadInput(inputs / (name + ".bin"), info));
  }
  std::vector<std::string> names, fetches;
  for (const auto& [name, info] : found->second.outputs()) {
    names.push_back(name);
    fetches.push_back(info.name());
  }
  std::vector<tf::Tensor> results;
  Check(bundle.GetSession()->Run(feeds, fetches, {}, &results));

  fs::create_directories(outputs);
  for (size_t i = 0; i < results.size(); ++i) WriteOutput(outputs, names[i], results[i]);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << kUsage;
    return 2;
  }
  try {
    Run(argv[1], argv[2], argv[3], argv[4]);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
