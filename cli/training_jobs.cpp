#include "training_jobs.hpp"

#include <algorithm>
#include <set>

#include "convolt/error.hpp"
#include "convolt/training.hpp"
#include "setup.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

std::string name_of_model(const fs::path& model) {
  return fs::is_directory(model) ? fs::canonical(model).filename() : model.stem();
}

/// --out; or MODEL, to resume a run folder without one. Otherwise empty.
fs::path named_folder(const Arguments& arguments) {
  if (!arguments.out.empty() || !arguments.resume) return arguments.out;
  if (fs::is_directory(arguments.model)) return arguments.model;
  throw Error(ErrorCode::invalid_argument, "--resume needs the run's folder; add --out DIR");
}

void check(const TrainingJob& job) {
  const Model& model = job.model;
  const bool classifies = model.recipe().loss == Loss::cross_entropy;
  if (classifies && !model.input().empty() && model.class_count() > 0) check_classifier(model);
  if (!job.folder.empty()) check_run_folder(job.folder, job.arguments.resume);
  if (job.arguments.fresh_head && weights_file(job.arguments).empty()) {
    throw Error(ErrorCode::invalid_argument,
                "--fresh-head needs weights for the other layers; add --weights FILE");
  }
}

}  // namespace

bool TrainingJob::shares_data_with(const TrainingJob& other) const {
  const DataOptions a = data_options(model);
  const DataOptions b = data_options(other.model);
  return a.input == b.input && a.crop == b.crop && a.seed == b.seed && a.targets == b.targets;
}

std::vector<TrainingJob> plan_jobs(const Arguments& arguments) {
  std::vector<TrainingJob> jobs;
  std::set<std::string> subfolders;
  for (const std::string& file : arguments.models) {
    Arguments own = arguments;
    own.model = file;
    TrainingJob job{own, load_model(own), name_of_model(file), named_folder(own)};
    if (arguments.models.size() > 1 && !arguments.out.empty()) {
      std::string subfolder = job.name;
      for (int n = 2; !subfolders.insert(subfolder).second; ++n) {
        subfolder = job.name + "-" + std::to_string(n);
      }
      job.folder /= subfolder;
    }
    check(job);
    const auto last_like = std::find_if(jobs.rbegin(), jobs.rend(), [&](const TrainingJob& other) {
      return job.shares_data_with(other);
    });
    jobs.insert(last_like == jobs.rend() ? jobs.end() : last_like.base(), std::move(job));
  }
  return jobs;
}

}  // namespace convolt::cli
