#include "arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <utility>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "convolt/version.hpp"

namespace convolt::cli {
namespace {

/// A variable that a script forgot to set must not pass for an option left out.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

/// "1.5G", "512 MiB".
std::string in_bytes(const std::string& size) {
  char* end = nullptr;
  const double number = std::strtod(size.c_str(), &end);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  const std::size_t power = std::string_view("bkmgt").find(unit.empty() ? '?' : unit[0]);
  const bool known = power != std::string_view::npos &&
                     (unit.size() < 2 || unit.substr(1) == "b" || unit.substr(1) == "ib");
  const double bytes = known ? std::ldexp(number, 10 * static_cast<int>(power)) : 0;
  if (bytes >= 1 && bytes < 1e18) return std::to_string(static_cast<std::int64_t>(bytes));
  throw CLI::ValidationError("expected a size such as 512M or 8G, but found '" + size + "'");
}

template <class Number>
CLI::Validator at_least(Number least, const std::string& expected) {
  const auto check = [=](const std::string& text) {
    Number value{};
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= least;
    return fits ? "" : "expected " + expected + ", but found '" + text + "'";
  };
  return {check, ""};
}

/// One command's options, each tied to its member of the arguments.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments, void (*run)(const Arguments&), const char* name,
          const char* purpose, const std::string& examples)
      : app_(*app.add_subcommand(name, purpose)), arguments_(arguments) {
    app_.footer("Examples:" + examples);
    app_.callback([&arguments, run] { arguments.command = run; });
    flag("--json", arguments.json, "Print the result as one JSON object");
  }

  template <class Value>
  CLI::Option* option(const char* name, const char* form, Value& value, const char* help) {
    return app_.add_option(name, value, help)->type_name(form)->check(refuse_empty);
  }

  CLI::Option* flag(const char* name, bool& value, const char* help) {
    return app_.add_flag(name, value, help);
  }

  CLI::Option* choice(const char* name, std::string& value, const std::vector<std::string>& choices,
                      const char* help) {
    return option(name, "NAME", value, help)->check(CLI::IsMember(choices).description(""));
  }

  void threads() {
    option("--threads", "N", arguments_.cpu.threads,
           "For decoding, and for the CPU's kernels; by default, the usable cores")
        ->check(at_least(1, "1 or more"));
  }

  void device() {
    option("--device", "NAME", arguments_.device, "auto, cpu, cuda, cuda:N or ref")
        ->capture_default_str();
    threads();
    app_.add_flag_callback(
        "--no-winograd", [&cpu = arguments_.cpu] { cpu.winograd = false; },
        "On the CPU, keep to direct convolutions, which round less");
    app_.add_option_function<std::string>(
            "--tune",
            [&tuning = arguments_.tuning](const std::string& effort) {
              tuning = effort == "off"     ? Tuning::off
                       : effort == "quick" ? Tuning::quick
                                           : Tuning::full;
            },
            "How hard to search for fast kernels: off, quick or full")
        ->type_name("EFFORT")
        ->check(CLI::IsMember({"off", "quick", "full"}).description(""));
  }

  /// MODEL, where to run it, and changes to it.
  CLI::Option* model() {
    CLI::Option* model =
        option("MODEL", "", arguments_.model,
               "A model file, a run folder, FILE.onnx, hf:OWNER/NAME, or a shipped model's name");
    settings();
    return model->required();
  }

  void settings() {
    device();
    option("--tables", "LIST", arguments_.tables,
           "Devices that share the rows of embedding and nce: cuda:0,cuda:1,cpu=4");
    option("--backbone", "MODEL", arguments_.backbone,
           "The classifier whose feature maps a segmenter or a detector reads");
    assignments();
    short_form("batch", "N", "Examples in a batch");
    short_form("seed", "N", "The seed of all random numbers");
    short_form("precision", "TYPE", "auto, f32, tf32, f16 or bf16");
    app_.add_flag_callback(
        "--deterministic",
        [&all = arguments_.short_forms] { all.emplace_back("train.deterministic=true"); },
        "Give bit-identical results on every run");
  }

  void assignments() {
    option("--set", "KEY=VALUE", arguments_.assignments, "Change any key of the model file")
        ->allow_extra_args(false)
        ->take_all();
    app_.add_option_function<std::string>(
            "--task",
            [&all = arguments_.short_forms](const std::string& task) {
              all.push_back("task=" + task);
            },
            "classify, multilabel, regress, segment or detect; by default the model or data "
            "decides")
        ->type_name("TASK")
        ->check(CLI::IsMember({"classify", "multilabel", "regress", "segment", "detect"})
                    .description(""));
  }

  /// LAYER, how to run it, and where its results go.
  void layer() {
    option("LAYER", "", arguments_.layer,
           "A layer as a model file writes it; or several, with commas")
        ->required();
    option("--out", "DIR", arguments_.out, "The folder for the results")->required();
    choice("--dtype", arguments_.dtype, {"f16", "bf16", "f32", "f64"}, "f16, bf16, f32 or f64");
    flag("--train", arguments_.train,
         "Let dropout drop, and batch norm use the batch's statistics");
    option("--seed", "N", arguments_.seed, "The seed of all random numbers")
        ->check(at_least<std::int64_t>(0, "a whole number of at least 0"));
  }

  /// --KEY VALUE stands for --set train.KEY=VALUE.
  void short_form(const std::string& key, const char* form, const char* help) {
    const auto assign = [&all = arguments_.short_forms, key](const std::string& value) {
      all.push_back("train." + key + "=" + value);
    };
    app_.add_option_function<std::string>("--" + key, assign, help)
        ->type_name(form)
        ->check(refuse_empty);
  }

  void skip_unreadable() {
    flag("--skip-unreadable", arguments_.skip_unreadable, "Skip images that can't be read");
  }

  void floats() {
    app_.add_option_function<std::string>(
            "--floats",
            [&floats = arguments_.floats](const std::string& kind) {
              floats = kind == "pixels" ? FloatValues::pixels : FloatValues::raw;
            },
            "What arrays of floats hold: pixels from 0 to 1, or raw values that go in as they are")
        ->type_name("KIND")
        ->check(CLI::IsMember({"pixels", "raw"}).description(""));
  }

  void data() {
    option("--data", "PATH", arguments_.data,
           "Image folders, images with masks or boxes, a CSV list, IDX, CIFAR binary or npy arrays")
        ->required();
    skip_unreadable();
    floats();
    option("--memory", "SIZE", arguments_.memory,
           "Stream images that would take more than this, such as 8G; by default half of all")
        ->transform(in_bytes);
  }

  void classes() {
    option("--classes", "FILE", arguments_.classes, "The names of the model's classes, one a line");
  }

  void weights(const char* help) { option("--weights", "FILE", arguments_.weights, help); }

 private:
  CLI::App& app_;
  Arguments& arguments_;
};

void add_data(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_data, "data", "Show what a data set holds, without training",
                  R"(
  convolt data photos
  convolt data photos --html photos.html --model resnet18
  convolt data photos --json --list)");
  command
      .option(
          "PATH", "", arguments.data,
          "Image folders, images with masks or boxes, a CSV list, IDX, CIFAR binary or npy arrays")
      ->required();
  command.option("--html", "FILE", arguments.html, "Also write a page with examples of each class");
  command.flag("--list", arguments.list, "With --json, also list every example");
  command.option("--model", "MODEL", arguments.model, "Read the data as this model would");
  command.assignments();
  command.threads();
  command.skip_unreadable();
  command.floats();
}

void add_train(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_train, "train", "Train a model and write a run folder", R"(
  convolt train net.yaml --data photos
  convolt train small --data photos --epochs 30 --set train.augment.shift=4
  convolt train lenet small --data photos
  convolt train small --data photos --out runs/long --resume
  convolt train hf:timm/efficientnet_b0.ra_in1k --data photos
  convolt train unet --backbone hf:timm/resnet18.a1_in1k --data images-and-masks
  convolt train detector --data images-and-boxes
  convolt train runs/small-1 --data more-photos --lr 0.005 --out runs/tuned)");
  command.data();
  command.option("--out", "DIR", arguments.out, "The run folder; by default runs/MODEL-N");
  command.weights("The starting weights; by default a run folder's own");
  command.flag(
      "--fresh-head", arguments.fresh_head,
      "Start the last layer, and any other of the head that doesn't fit, from random weights");
  command.flag("--partial-weights", arguments.partial_weights,
               "Load whatever fits of those weights, also if the rest isn't the head");
  command.flag("--resume", arguments.resume,
               "Continue from the checkpoint in --out, if there is one");
  command
      .option("--checkpoint-seconds", "S", arguments.checkpoint_seconds,
              "Seconds between checkpoints within an epoch: 600 by default, 0 for none")
      ->check(at_least(0.0, "a number of at least 0"));
  command
      .option("--rank-timeout", "S", arguments.rank_timeout,
              "Under mpirun, seconds to wait for the other ranks: 600 by default")
      ->check(at_least(1.0, "a number of at least 1"));
  command
      .option("--patience", "N", arguments.patience,
              "Stop after N epochs without a better held-out score")
      ->check(at_least(1, "a whole number of at least 1"));
  command.option("--steps", "N", arguments.steps, "Stop after step N of the schedule, and save")
      ->check(at_least<std::int64_t>(0, "a whole number of at least 0"));
  command.short_form("epochs", "N", "Passes over the training set");
  command.short_form("lr", "RATE", "The learning rate");
  command
      .option("MODEL", "", arguments.models,
              "Model files, run folders, ONNX files, hf:OWNER/NAME or shipped models' names; "
              "several are compared")
      ->required()
      ->take_all();
  command.settings();
}

void add_eval(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_eval, "eval", "Score a model on the test split", R"(
  convolt eval runs/small-1 --data photos
  convolt eval runs/small-1 --data photos --show 10
  convolt eval runs/small-1 --weights best --data photos --json
  convolt eval --detections results.json --data images-and-boxes)");
  command.data();
  command.option("--show", "N", arguments.show, "Also classify N examples from across the split")
      ->check(at_least(0, "a whole number of at least 0"));
  command.weights("A safetensors file, or best; by default a run folder's latest");
  command.classes();
  CLI::Option* model = command.model()->required(false);
  command
      .option("--save-detections", "FILE", arguments.save_detections,
              "Write a detector's boxes in the format of COCO's results")
      ->needs(model);
  command
      .option("--detections", "FILE", arguments.detections,
              "Score such a file, from any program, in place of a model")
      ->excludes(model);
}

void add_predict(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_predict, "predict", "Predict for images or arrays", R"(
  convolt predict runs/small-1 cat.jpg holiday/
  convolt predict hf:timm/resnet18.a1_in1k cat.jpg
  convolt predict runs/unet-1 photos/ --out masks
  convolt predict runs/small-1 batch.npy --output logits.npy
  convolt predict runs/small-1 photos/ --embed --output embeddings.npy
  convolt predict runs/resnet18-1 photos/ --layer layer4 --output features.npy)");
  command.weights("A safetensors file, or best; by default a run folder's latest");
  command.classes();
  command.skip_unreadable();
  command.floats();
  command
      .option("--top", "N", arguments.top, "How many classes to print for each input; 3 by default")
      ->check(at_least(1, "a whole number of at least 1"));
  CLI::Option* output = command.option("--output", "FILE.npy", arguments.output,
                                       "Save the last layer's values, a row for each input");
  command
      .option("--threshold", "SCORE", arguments.threshold,
              "The score that a box (0.25) or one of several labels (0.5) has to exceed")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command
      .option("--out", "DIR", arguments.out,
              "Save masks and overlays, or pictures with boxes, here")
      ->excludes(output);
  CLI::Option* layer =
      command
          .option("--layer", "NAME", arguments.layer, "Save this layer's or block's values instead")
          ->needs(output);
  command.flag("--embed", arguments.embed, "Save the features that the head reads instead")
      ->needs(output)
      ->excludes(layer);
  command.model();
  command.option("INPUT", "", arguments.inputs, "Images, folders of images and .npy batches")
      ->required()
      ->take_all();
}

void add_run(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_run, "run", "Run a model on .npy files, as they are", R"(
  convolt run runs/small-1 x.npy --out results
  convolt run pair.yaml left=a.npy right=b.npy --weights pair.safetensors --out results)");
  command.option("--out", "DIR", arguments.out, "The folder that gets a .npy file for each output")
      ->required();
  command.weights("A safetensors file, or best; by default a run folder's latest");
  command.model();
  command
      .option("INPUT", "", arguments.inputs,
              "NAME=FILE.npy for each input; a single input needs no NAME=")
      ->required()
      ->take_all();
}

void add_summary(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_summary, "summary",
                  "Show a model's shapes, parameters, FLOPs, memory and kernels", R"(
  convolt summary resnet18
  convolt summary small --set 'input=[1,28,28]' --infer --batch 1)");
  command.flag("--infer", arguments.infer, "Describe a prediction, not a training step");
  command.model();
}

void add_bench(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_bench, "bench", "Time one step on resident random data", R"(
  convolt bench resnet50 --batch 256 --profile
  convolt bench mobilenet --infer --batch 1 --device cpu)");
  command.flag("--infer", arguments.infer, "Time a prediction, not a training step");
  command.flag("--profile", arguments.profile, "Also time each kernel by itself");
  command.option("--seconds", "S", arguments.seconds, "How long to measure")
      ->check(at_least(0.0, "a number of at least 0") & CLI::Range(0.0, 3600.0).description(""))
      ->capture_default_str();
  command.model();
}

void add_op(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_op, "op", "Run one layer on .npy files", R"(
  convolt op 'max_pool: {kernel: 3, stride: 1}' x=x.npy dy=dy.npy --out results
  convolt op 'conv: {channels: 8, kernel: 3}' x=x.npy weight=w.npy bias=b.npy --out results
  convolt op concat x0=a.npy x1=b.npy --dtype f16 --out results)");
  command.layer();
  command.device();
  command.flag("--deterministic", arguments.deterministic,
               "Give bit-identical results on every run");
  command
      .option("OPERAND", "", arguments.inputs,
              "NAME=FILE.npy for x, the layer's parameters, and dy for gradients")
      ->required()
      ->take_all();
}

void add_vectors(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_vectors, "vectors",
                  "Write a layer's test data: seeded inputs, with results from float64", R"(
  convolt vectors 'conv: {channels: 8, kernel: 3}' --shape 4x3x24x24 --out golden
  convolt vectors 'max_pool: {kernel: 3, stride: 1}' --shape 2x2x10x10 --format header --dy y --out .)");
  command.option("--shape", "NxCxHxW", arguments.shapes, "Of x; one for each input of a join")
      ->required()
      ->allow_extra_args(false)
      ->take_all();
  command.choice("--format", arguments.format, {"npy", "header"}, "npy, or header for C")
      ->capture_default_str();
  command
      .choice("--dy", arguments.dy, {"random", "y"}, "The output's gradient: random, or y itself")
      ->capture_default_str();
  command.layer();
}

void add_compare(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_compare, "compare",
                  "Show the scores, parameters and time of runs", R"(
  convolt compare runs/*
  convolt compare runs/lenet-1 runs/small-1 --html curves.html)");
  command.option("--html", "FILE", arguments.html, "Also write a page that overlays their curves");
  command.option("RUN", "", arguments.runs, "Run folders")->required()->take_all();
}

void add_export(CLI::App& app, Arguments& arguments) {
  Command command(app, arguments, run_export, "export", "Write a trained model as ONNX", R"(
  convolt export runs/small-1 --onnx small.onnx
  convolt export resnet18 --weights resnet18.safetensors --onnx resnet18.onnx)");
  command
      .option("MODEL", "", arguments.model,
              "A model file, a run folder, FILE.onnx, hf:OWNER/NAME, or a shipped model's name")
      ->required();
  command.option("--onnx", "FILE", arguments.output, "The file to write")->required();
  command.option("--layer", "NAME", arguments.layer,
                 "Make this layer's or block's values the output");
  command.weights("A safetensors file, or best; by default a run folder's latest");
  command.classes();
  command.assignments();
}

void add_devices(CLI::App& app, Arguments& arguments) {
  Command(app, arguments, run_devices, "devices", "List the devices, or say why a GPU is missing",
          "\n  convolt devices");
}

[[noreturn]] void fail_with_hint(const CLI::App& app, const std::string& message) {
  const auto commands = app.get_subcommands();
  const std::string command = commands.empty() ? "" : commands.front()->get_name() + " ";
  throw Error(ErrorCode::invalid_argument, message + "; see 'convolt " + command + "--help'");
}

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) {
  CLI::App app("Trains and runs vision networks.", "convolt");
  app.set_version_flag("--version", "convolt " + std::string(version()));
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();
  app.footer(R"(Examples:
  convolt train small --data photos
  convolt predict runs/small-1 cat.jpg
  convolt train --help

Exit status: 0; 2 for a mistake in the call or its files; 1 for a failure while running.)");

  Arguments arguments;
  for (const auto add : {add_train, add_eval, add_predict, add_run, add_data, add_summary,
                         add_bench, add_op, add_vectors, add_compare, add_export, add_devices}) {
    add(app, arguments);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && argc > 1 && argv[1][0] != '-') {
      std::string names;
      for (const CLI::App* command : std::as_const(app).get_subcommands({}))
        names += ", " + command->get_name();
      fail_with_hint(app, "there is no command '" + std::string(argv[1]) + "'; expected one of" +
                              names.substr(1));
    }
    // A mistyped option also leaves a required one missing, but is the mistake to name.
    std::vector<std::string> unknown = app.remaining(true);
    std::erase(unknown, "--");
    if (!unknown.empty()) {
      fail_with_hint(app, "'" + unknown.front() + "' isn't expected here");
    }
    fail_with_hint(app, error.what());
  }
  if (arguments.command == nullptr) fail_with_hint(app, "a command is needed, such as 'train'");
  return arguments;
}

}  // namespace convolt::cli
