#pragma once

#include <libheif/heif.h>

#include "formats/system_library.hpp"

namespace convolt {

/// Systems build libheif with x265, which is under the GPL, so it is never linked.
struct Libheif {
  SystemLibrary library{"libheif.so.1", "HEIC and AVIF images", "libheif1"};
  CONVOLT_LIBRARY_FUNCTION(heif_context_alloc);
  CONVOLT_LIBRARY_FUNCTION(heif_context_free);
  CONVOLT_LIBRARY_FUNCTION(heif_context_get_primary_image_handle);
  CONVOLT_LIBRARY_FUNCTION(heif_context_read_from_memory_without_copy);
  CONVOLT_LIBRARY_FUNCTION(heif_context_set_max_decoding_threads);
  CONVOLT_LIBRARY_FUNCTION(heif_context_set_maximum_image_size_limit);
  CONVOLT_LIBRARY_FUNCTION(heif_decode_image);
  CONVOLT_LIBRARY_FUNCTION(heif_decoder_descriptor_get_id_name);
  CONVOLT_LIBRARY_FUNCTION(heif_decoding_options_alloc);
  CONVOLT_LIBRARY_FUNCTION(heif_decoding_options_free);
  CONVOLT_LIBRARY_FUNCTION(heif_get_decoder_descriptors);
  CONVOLT_LIBRARY_FUNCTION(heif_have_decoder_for_format);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_bits_per_pixel_range);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_colorspace);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_height);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_nclx_color_profile);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_plane_readonly);
  CONVOLT_LIBRARY_FUNCTION(heif_image_get_width);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_get_ispe_height);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_get_ispe_width);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_get_luma_bits_per_pixel);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_get_nclx_color_profile);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_has_alpha_channel);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_is_premultiplied_alpha);
  CONVOLT_LIBRARY_FUNCTION(heif_image_handle_release);
  CONVOLT_LIBRARY_FUNCTION(heif_image_release);
  CONVOLT_LIBRARY_FUNCTION(heif_init);
  CONVOLT_LIBRARY_FUNCTION(heif_nclx_color_profile_free);

  /// A plug-in that fails to load matters only to the files that need it, which then say so.
  Libheif() { heif_init(nullptr); }
};

}  // namespace convolt
