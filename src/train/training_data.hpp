#pragma once

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"
#include "data/provenance.hpp"

/// Keeping what a network says about itself true of the data that it is trained on.
namespace convolt {

/// Weights that were loaded after the data was read bring class names and a crop that aren't the
/// data's. This puts the data's back, and throws if the classes differ only in their order.
void describe_by_data(Network& network, const Dataset& data);

/// Gives the network's model the range of the training inputs, and this record.
void remember_training(Network& network, const Dataset& data, TrainingRecord record);

/// `Network::initialize_from` on an evenly spaced sample, if any parameter waits for data. Also
/// sets the parameters that the objective starts from the examples.
void initialize_from_sample(Network& network, const Examples& examples);

}  // namespace convolt
