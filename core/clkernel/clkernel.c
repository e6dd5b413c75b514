#include "core/clkernel/clkernel.h"

#include <sys/mman.h>

static const char *const axes[] = {"x", "y", "z"};

#define T struct clkernel_bytes
LAYOUT(bytes_layout, INT(size), INT(file_offset), INT(checksum));
#undef T

#define T struct clkernel_device
LAYOUT(device_layout, TEXT(platform), TEXT(platform_version), TEXT(name), TEXT(vendor), TEXT(version),
       TEXT(driver_version), INT(type), INT(compute_units), TEXT(loader));
#undef T

#define T struct clkernel_header
LAYOUT(header_layout, TEXT(name), OBJECT(text, bytes_layout));
#undef T

#define T struct clkernel_unit
PUBLIC_LAYOUT(clkernel_unit_layout, INT(kind), OBJECT(code, bytes_layout), TEXT(options),
              LIST_OF(headers, header_layout), LIST_OF(include_folders, text_layout));
#undef T

#define T struct clkernel_program
PUBLIC_LAYOUT(clkernel_program_layout, LIST_OF(units, clkernel_unit_layout), BOOL(linked), TEXT(link_options),
              OBJECT(binary, bytes_layout));
#undef T

#define T struct clkernel_image
LAYOUT(image_layout, INT(type), INT(channel_order), INT(channel_type), INT(pixel_bytes), INT(width), INT(height),
       INT(depth), INT(array_size), INT(row_pitch_bytes));
#undef T

#define T struct clkernel_memory
LAYOUT(memory_layout, INT(kind), INT(flags), INT(size_bytes), INT(parent), INT(origin_bytes),
       OBJECT(image, image_layout), INT(address), BOOL(indirect), BOOL(holds_pointers), OBJECT(before, bytes_layout),
       OBJECT(after, bytes_layout));
#undef T

#define T struct clkernel_sampler
LAYOUT(sampler_layout, INT(normalized), INT(addressing_mode), INT(filter_mode));
#undef T

#define T struct clkernel_argument
LAYOUT(argument_layout, INT(kind), TEXT(name), OBJECT(value, bytes_layout), BOOL(holds_pointers), INT(size_bytes),
       INT(memory), INT(offset_bytes), OBJECT(sampler, sampler_layout));
#undef T

#define T struct clkernel
PUBLIC_LAYOUT(clkernel_layout, TEXT(name), OBJECT(device, device_layout), OBJECT(program, clkernel_program_layout),
              INT(dimensions), NAMED_INTS(global_offset, axes), NAMED_INTS(global_size, axes),
              NAMED_INTS(local_size, axes), LIST_OF(arguments, argument_layout), LIST_OF(memory, memory_layout),
              INT(launch_number), INT(launch_ns), INT(launches), INT(total_ns));
#undef T

void clkernel_free(struct clkernel *kernel)
{
    if (kernel->mapping.start)
        munmap(kernel->mapping.start, kernel->mapping.size);
    fields_free(&clkernel_layout, kernel);
}
