// What the virtual GPU declares for itself, ahead of every source.
#include "opencl-c-base.h"

#define __OCLNB_ANY __attribute__((overloadable))

// An asynchronous copy is a loop that the group's work-items share, and waiting for it is a
// barrier. As macros, both stand on the line of their use, and are counted and checked like any code.
static inline __OCLNB_ANY __attribute__((nodebug)) bool __oclnb_is_local(const volatile __local void *p) { return true; }
static inline __OCLNB_ANY __attribute__((nodebug)) bool __oclnb_is_local(const volatile __global void *p) { return false; }
__attribute__((const)) size_t __oclnb_place_in_group(void);
__attribute__((const)) size_t __oclnb_group_items(void);
// The given event, or else a new one, which is the copy's destination. checks/copies.py follows
// events by the names of the variables below.
__attribute__((const)) event_t __oclnb_event(event_t, ulong);

#define async_work_group_strided_copy(to, from, count, stride, event)                              \
    ({                                                                                             \
        __auto_type __to = (to);                                                                   \
        __auto_type __from = (from);                                                               \
        const size_t __count = (count), __stride = (stride);                                       \
        const size_t __to_step = __oclnb_is_local(__to) ? 1 : __stride;                            \
        const size_t __from_step = __oclnb_is_local(__to) ? __stride : 1;                          \
        event_t __event = __oclnb_event(event, (ulong)__to);                                       \
        for (size_t __n = __oclnb_place_in_group(); __n < __count; __n += __oclnb_group_items())   \
            __to[__n * __to_step] = __from[__n * __from_step];                                     \
        __event;                                                                                   \
    })
#define async_work_group_copy(to, from, count, event)                                              \
    async_work_group_strided_copy(to, from, count, 1, event)
#define wait_group_events(count, events)                                                           \
    ({                                                                                             \
        const event_t *__events = (events);                                                        \
        for (int __n = (count); __n > 0; __n--) {                                                  \
            __attribute__((unused)) event_t __awaited = __events[__n - 1];                         \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                       \
    })

// Clang declares the functions of sub-groups only from OpenCL C 2.0 on. A sub-group is a warp.
#ifdef cl_khr_fp64
#define __OCLNB_DOUBLE(declare, name, ...) declare(double, name, ##__VA_ARGS__)
#else
#define __OCLNB_DOUBLE(...)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define __OCLNB_HALF(declare, name, ...) declare(half, name, ##__VA_ARGS__)
#else
#define __OCLNB_HALF(...)
#endif
#define __OCLNB_ONE(type, name, ...) type __OCLNB_ANY sub_group_##name(type, ##__VA_ARGS__);
#define __OCLNB_TEST(type, name) int __OCLNB_ANY sub_group_##name(type);
#define __OCLNB_NUMBERS(declare, ...)                                                              \
    declare(char, __VA_ARGS__) declare(uchar, __VA_ARGS__) declare(short, __VA_ARGS__)             \
    declare(ushort, __VA_ARGS__) declare(int, __VA_ARGS__) declare(uint, __VA_ARGS__)              \
    declare(long, __VA_ARGS__) declare(ulong, __VA_ARGS__) declare(float, __VA_ARGS__)             \
    __OCLNB_DOUBLE(declare, __VA_ARGS__) __OCLNB_HALF(declare, __VA_ARGS__)
#define __OCLNB_SUMS(name)                                                                         \
    __OCLNB_NUMBERS(__OCLNB_ONE, name##_add) __OCLNB_NUMBERS(__OCLNB_ONE, name##_min)              \
    __OCLNB_NUMBERS(__OCLNB_ONE, name##_max)

#ifdef __OCLNB_cl_khr_subgroups
#define cl_khr_subgroups 1
uint __OCLNB_ANY __attribute__((const)) get_sub_group_size(void);
uint __OCLNB_ANY __attribute__((const)) get_max_sub_group_size(void);
uint __OCLNB_ANY __attribute__((const)) get_num_sub_groups(void);
uint __OCLNB_ANY __attribute__((const)) get_enqueued_num_sub_groups(void);
uint __OCLNB_ANY __attribute__((const)) get_sub_group_id(void);
uint __OCLNB_ANY __attribute__((const)) get_sub_group_local_id(void);
void __OCLNB_ANY sub_group_barrier(cl_mem_fence_flags);
void __OCLNB_ANY sub_group_barrier(cl_mem_fence_flags, int);
int __OCLNB_ANY sub_group_all(int);
int __OCLNB_ANY sub_group_any(int);
__OCLNB_NUMBERS(__OCLNB_ONE, broadcast, uint)
__OCLNB_SUMS(reduce) __OCLNB_SUMS(scan_inclusive) __OCLNB_SUMS(scan_exclusive)
#endif

#ifdef __OCLNB_cl_khr_subgroup_shuffle
#define cl_khr_subgroup_shuffle 1
__OCLNB_NUMBERS(__OCLNB_ONE, shuffle, uint) __OCLNB_NUMBERS(__OCLNB_ONE, shuffle_xor, uint)
#endif

#ifdef __OCLNB_cl_khr_subgroup_shuffle_relative
#define cl_khr_subgroup_shuffle_relative 1
__OCLNB_NUMBERS(__OCLNB_ONE, shuffle_up, uint) __OCLNB_NUMBERS(__OCLNB_ONE, shuffle_down, uint)
#endif

#ifdef __OCLNB_cl_khr_subgroup_non_uniform_vote
#define cl_khr_subgroup_non_uniform_vote 1
int __OCLNB_ANY sub_group_elect(void);
int __OCLNB_ANY sub_group_non_uniform_all(int);
int __OCLNB_ANY sub_group_non_uniform_any(int);
__OCLNB_NUMBERS(__OCLNB_TEST, non_uniform_all_equal)
#endif

#ifdef __OCLNB_cl_khr_subgroup_ballot
#define cl_khr_subgroup_ballot 1
uint4 __OCLNB_ANY sub_group_ballot(int);
int __OCLNB_ANY sub_group_inverse_ballot(uint4);
int __OCLNB_ANY sub_group_ballot_bit_extract(uint4, uint);
uint __OCLNB_ANY sub_group_ballot_bit_count(uint4);
uint __OCLNB_ANY sub_group_ballot_inclusive_scan(uint4);
uint __OCLNB_ANY sub_group_ballot_exclusive_scan(uint4);
uint __OCLNB_ANY sub_group_ballot_find_lsb(uint4);
uint __OCLNB_ANY sub_group_ballot_find_msb(uint4);
uint4 __OCLNB_ANY get_sub_group_eq_mask(void);
uint4 __OCLNB_ANY get_sub_group_ge_mask(void);
uint4 __OCLNB_ANY get_sub_group_gt_mask(void);
uint4 __OCLNB_ANY get_sub_group_le_mask(void);
uint4 __OCLNB_ANY get_sub_group_lt_mask(void);
__OCLNB_NUMBERS(__OCLNB_ONE, non_uniform_broadcast, uint)
__OCLNB_NUMBERS(__OCLNB_ONE, broadcast_first)
#endif

#pragma OPENCL EXTENSION all : disable
