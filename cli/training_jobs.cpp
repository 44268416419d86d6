#include "training_jobs.hpp"

#include <algorithm>
#include <set>

#include "convolt/error.hpp"
#include "convolt/run_files.hpp"
#include "convolt/training.hpp"
#include "setup.hpp"

namespace convolt::cli {
namespace {

namespace fs = std::filesystem;

std::string name_of_model(const fs::path& model) {
  if (fs::is_directory(model)) return fs::canonical(model).filename();
  const bool of_run = model.filename() == run_file::model && has_checkpoint(model.parent_path());
  return of_run ? fs::canonical(model).parent_path().filename() : model.stem();
}

/// --out; or MODEL, to resume a run folder without one. Otherwise empty.
fs::path named_folder(const Arguments& arguments) {
  if (!arguments.out.empty() || !arguments.resume) return arguments.out;
  if (fs::is_directory(arguments.model)) return arguments.model;
  throw Error(ErrorCode::invalid_argument, "--resume needs the run's folder; add --out DIR");
}

/// A model without a task that ends in maps may turn out to be for masks or boxes.
void check_layers(const Model& model) {
  if (!model.task().empty() || output_shape(model).size() == 1) check_classifier(model);
}

/// The data will say how many classes there are, so a mistake has to show with few and with many.
void check_with_any_classes(Model model) {
  try {
    check_layers(Model(model).set_class_count(840));
  } catch (const Error&) {
    check_layers(model.set_class_count(2));
  }
}

void check(const TrainingJob& job) {
  const Model& model = job.model;
  check_single_ports(model);
  if (model.classifies() && !model.input().empty()) {
    model.class_count() > 0 ? check_layers(model) : check_with_any_classes(model);
  }
  if (std::error_code ignored; fs::equivalent(job.arguments.out, job.arguments.data, ignored)) {
    throw Error(ErrorCode::invalid_argument,
                "--out is the data's folder; give the run one of its own");
  }
  if (!job.folder.empty()) check_run_folder(job.folder, job.arguments.resume);
  const Arguments& arguments = job.arguments;
  const bool needs_file =
      arguments.partial_weights || (arguments.fresh_head && !model.has_weights());
  if (needs_file && weights_file(arguments).empty()) {
    throw Error(ErrorCode::invalid_argument,
                std::string(arguments.partial_weights ? "--partial-weights" : "--fresh-head") +
                    " needs weights to start from; add --weights FILE");
  }
}

bool converts_alike(const Model& first, const Model& second) {
  const DataOptions a = data_options(first);
  const DataOptions b = data_options(second);
  return a.input == b.input && a.crop.crop == b.crop.crop &&
         a.crop.background == b.crop.background && a.crop.interpolation == b.crop.interpolation &&
         a.crop.lacks_background == b.crop.lacks_background && a.seed == b.seed &&
         a.targets == b.targets && a.task == b.task && a.ignored == b.ignored &&
         a.crop.tile == b.crop.tile;
}

/// A resumed run goes by its own weights, and any other by those that it starts from.
void follow_weights(TrainingJob& job) {
  const Arguments& arguments = job.arguments;
  job.resumes = arguments.resume && has_checkpoint(job.folder);
  if (job.resumes) {
    try {
      job.model =
          following(job.model, job.folder / run_file::weights, WeightsUse::training, arguments);
      job.followed = job.folder / run_file::weights;
      return;
    } catch (const Error&) {
      // Resuming writes them again.
      if (std::error_code ignored;
          arguments.weights.empty() || !fs::exists(arguments.weights, ignored))
        return;
    }
  }
  job.followed = weights_file(arguments);
  if (job.followed.empty() && arguments.fresh_head) job.model.reset_head();
  job.model =
      following(job.model, job.followed,
                arguments.fresh_head ? WeightsUse::fresh_head : WeightsUse::training, arguments);
}

}  // namespace

bool TrainingJob::shares_data_with(const TrainingJob& other) const {
  return converts_alike(model, other.model) && model.class_names() == other.model.class_names() &&
         followed == other.followed && reading().resume == other.reading().resume;
}

TrainingJob worker_job(Arguments arguments) {
  arguments.model = arguments.models[0];
  if (std::error_code ignored; !fs::exists(arguments.weights, ignored)) arguments.weights.clear();
  TrainingJob job{arguments, load_model(arguments), "", named_folder(arguments)};
  follow_weights(job);
  return job;
}

std::vector<TrainingJob> plan_jobs(const Arguments& arguments) {
  std::vector<TrainingJob> jobs;
  std::set<std::string> subfolders;
  if (std::error_code ignored; fs::is_regular_file(arguments.out, ignored)) {
    check_run_folder(arguments.out);  // Which refuses it, also where it would only hold the runs.
  }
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
    follow_weights(job);
    const auto last_like = std::find_if(jobs.rbegin(), jobs.rend(), [&](const TrainingJob& other) {
      return converts_alike(job.model, other.model);
    });
    jobs.insert(last_like == jobs.rend() ? jobs.end() : last_like.base(), std::move(job));
  }
  return jobs;
}

}  // namespace convolt::cli
