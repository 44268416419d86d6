#include "frontends/yaml/syntax/parse.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "core/text.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/prepare_text.hpp"

namespace convolt::yaml {
namespace {

Place place_of(const YAML::Mark& mark, const Place& start) {
  return {start.source, start.line > 0 ? start.line + std::max(mark.line, 0) : 0};
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Between braces a comma ends a value, so {p: 0,05} arrives as p: 0 and a key 05 with no value.
void refuse_decimal_commas(const Node& map) {
  for (std::size_t i = 1; i < map.items.size(); ++i) {
    const Node& whole = map.items[i - 1];
    const Node& rest = map.items[i];
    if (rest.is_null() && is_digits(rest.key.substr(0, 1)) && is_digits(whole.text)) {
      fail_at(whole.place, "{} has a comma in {}; write a decimal point, or brackets around a list",
              quote(whole.key), quote(whole.text + "," + rest.key));
    }
  }
}

void refuse_duplicates(const Node& map) {
  std::map<std::string_view, const Node*> seen;
  for (const Node& item : map.items) {
    const auto [first, is_new] = seen.emplace(item.key, &item);
    if (!is_new) {
      fail_at(item.place, "duplicate key {}; it is also at {}", quote(item.key),
              to_string(first->second->place));
    }
  }
}

/// `<<: *defaults` adds the keys that a map doesn't have itself.
void merge(Node& map) {
  Node* found = map.find("<<");
  if (found == nullptr) return;
  const std::vector<Node> sources = found->is_list() ? found->items : std::vector{*found};
  map.erase("<<");
  std::set<std::string> present;
  for (const Node& item : map.items) present.insert(item.key);
  for (const Node& source : sources) {
    if (!source.is_map()) fail_at(source.place, "'<<' merges keys, but found {}", describe(source));
    for (const Node& item : source.items) {
      if (present.insert(item.key).second) map.items.push_back(item);
    }
  }
}

/// Builds the tree from the parser's events. yaml-cpp's own tree would let duplicate keys pass,
/// and an alias in it can contain itself.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(Place start) : start_(std::move(start)), root_{.place = start_} {}

  Node take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish({.place = place_of(mark, start_)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Node node = tag == "?" ? Node::plain(text) : Node::string(text);
    node.place = place_of(mark, start_);
    finish(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Place place = place_of(mark, start_);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail_at(place, "an alias can't stand inside its own anchor");
    count_all(found->second, open_.size(), place);
    Node copy = found->second;
    copy.place = place;
    attach(std::move(copy));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Node::Kind::list, mark, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Node::Kind::map, mark, anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;  ///< In a map, the key that waits for its value.
  };

  void open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({{.kind = kind, .place = place_of(mark, start_)}, anchor});
    check_depth(open_.size(), open_.back().node.place);
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    if (done.node.is_map()) {
      refuse_decimal_commas(done.node);
      refuse_duplicates(done.node);
      merge(done.node);
    }
    finish(std::move(done.node), done.anchor);
  }

  void finish(Node node, YAML::anchor_t anchor) {
    count(node, node.place);
    if (anchor != YAML::NullAnchor) {
      count_all(node, open_.size(), node.place);
      anchors_[anchor] = node;
    }
    attach(std::move(node));
  }

  void attach(Node node) {
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.node.is_list()) {
      node.key.clear();
      parent.node.items.push_back(std::move(node));
    } else if (parent.key) {
      node.key = std::move(parent.key->text);
      node.place = parent.key->place;
      parent.node.items.push_back(std::move(node));
      parent.key.reset();
    } else if (node.is_scalar()) {
      parent.key = std::move(node);
    } else {
      fail_at(node.place, "expected the name of a key, but found {}", describe(node));
    }
  }

  static void check_depth(std::size_t depth, const Place& place) {
    if (depth > model_limits::value_depth) {
      fail_at(place, "values are nested deeper than the limit of {}", model_limits::value_depth);
    }
  }

  void count(const Node& node, const Place& place) {
    bytes_ += node.text.size() + node.key.size();
    if (++values_ > model_limits::values || bytes_ > model_limits::file_bytes) {
      fail_at(place, "with its aliases expanded, the file passes the limit of {} values or {}",
              model_limits::values, format_bytes(model_limits::file_bytes));
    }
  }

  void count_all(const Node& node, std::size_t depth, const Place& place) {
    check_depth(depth, place);
    count(node, place);
    for (const Node& item : node.items) count_all(item, depth + 1, place);
  }

  Place start_;
  Node root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

std::string explain(const std::string& complaint) {
  namespace message = YAML::ErrorMsg;
  if (complaint == message::END_OF_MAP_FLOW) return "a '{' isn't closed, or a comma is missing";
  if (complaint == message::END_OF_SEQ_FLOW) return "a '[' isn't closed, or a comma is missing";
  if (complaint == message::MAP_VALUE || complaint == message::BLOCK_ENTRY ||
      complaint == message::END_OF_MAP || complaint == message::END_OF_SEQ) {
    return "check the indent and the colons here and in the line above";
  }
  return quote(complaint);
}

}  // namespace

Node parse(const std::string& text, const Place& start) {
  std::istringstream stream(prepare_text(text, start));
  try {
    YAML::Parser parser(stream);
    TreeBuilder first(start);
    TreeBuilder second(start);
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
    if (const Node rest = second.take(); !rest.is_null()) {
      fail_at(rest.place, "expected the end of the file, but found {}", describe(rest));
    }
    return first.take();
  } catch (const YAML::Exception& error) {
    fail_at(place_of(error.mark, start), "not valid YAML: {}", explain(error.msg));
  }
}

}  // namespace convolt::yaml
