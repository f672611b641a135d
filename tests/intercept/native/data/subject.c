/* An ordinary OpenCL program. Its first argument chooses one of the things that real ones do. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define N 1024
#define BYTES (N * sizeof(float))
#define MUST(call) do { cl_int s = (call); if (s) { printf("line %d: %d\n", __LINE__, s); exit(9); } } while (0)
#define SET(kernel, index, value) MUST(clSetKernelArg(kernel, index, sizeof value, &value))

static const char *source =
    "#include \"gain.h\"\n"
    "typedef struct { int shift; float times; } Rule;\n"
    "typedef struct { float x, y; } Point;\n"
    "kernel void scale(global const float *input, global float *output, float factor) {\n"
    "    output[get_global_id(0)] = GAIN * EXTRA * factor * input[get_global_id(0)];\n"
    "}\n"
    "kernel void mixed(global const float *input, global Point *points, local float *room,\n"
    "                  Rule rule, float4 bias, global int *absent) {\n"
    "    size_t i = get_global_id(0), mine = get_local_id(0);\n"
    "    room[mine] = input[i];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    points[i].x = room[15 - mine] * rule.times + rule.shift;\n"
    "    points[i].y = bias.w + (absent ? 1 : 0);\n"
    "}\n"
    "__attribute__((reqd_work_group_size(2, 1, 1)))\n"
    "kernel void fixed(global float *output) { output[get_global_id(0)] += 1; }\n"
    "kernel void paint(write_only image2d_t picture) { write_imagef(picture, (int2)(0), 1); }\n";

static cl_context context;
static cl_device_id device;
static cl_program program;
static float host[N];
static int messages;
static volatile sig_atomic_t signals;

static void CL_CALLBACK listen(const char *text, const void *info, size_t size, void *user)
{
    (void)text, (void)info, (void)size;
    ++*(int *)user;
}

static void on_signal(int number) { (void)number, signals++; }

static void open_device(int wants_hints)
{
    cl_platform_id platform;
    MUST(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                          wants_hints ? 0x4106 : 0, 2, 0};
    cl_int status;
    size_t size;
    context = clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, listen, &messages, &status);
    MUST(status);
    MUST(clGetContextInfo(context, CL_CONTEXT_PROPERTIES, 0, NULL, &size));
    MUST(size != (wants_hints ? 5 : 3) * sizeof *properties);
    MUST(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL));
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 1, &device, "-I headers -DEXTRA=3", NULL, NULL));
    for (int i = 0; i < N; i++)
        host[i] = (float)i;
}

static cl_command_queue new_queue(void)
{
    static _Atomic int turn; /* The two ways to make one take turns. */
    cl_command_queue queue = turn++ % 2 ? clCreateCommandQueue(context, device, 0, NULL)
                                        : clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue_properties properties;
    MUST(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    MUST(properties != 0);
    return queue;
}

static cl_mem new_buffer(size_t size) { return clCreateBuffer(context, 0, size, NULL, NULL); }

static void launch(cl_command_queue queue, cl_kernel kernel, size_t offset, size_t group, cl_event gate)
{
    size_t size = N - offset;
    MUST(clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &size, &group, gate != NULL,
                                gate ? &gate : NULL, NULL));
}

__attribute__((noinline)) static float fetch(cl_command_queue queue, cl_mem buffer)
{
    float result[N];
    MUST(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, result, 0, NULL, NULL));
    return result[N - 1];
}

static void *work(void *mode)
{
    cl_command_queue queue = new_queue();
    cl_kernel kernel = clCreateKernel(program, "scale", NULL);
    cl_mem input = new_buffer(BYTES), output = strcmp(mode, "in-place") ? new_buffer(BYTES) : input;
    MUST(clEnqueueWriteBuffer(queue, input, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    SET(kernel, 0, input);
    SET(kernel, 1, output);
    for (float factor = 1; factor <= 5; factor++) {
        cl_event gate = strcmp(mode, "gated") ? NULL : clCreateUserEvent(context, NULL);
        SET(kernel, 2, factor);
        launch(queue, kernel, 0, 16, gate);
        if (gate)
            MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    }
    printf("result %g\n", fetch(queue, output));
    fflush(stdout);
    return NULL;
}

/* Sub-buffers that the host may not read, a struct, a vector, local memory and an offset. */
static void mixed(void)
{
    cl_command_queue queue = new_queue();
    cl_mem whole = clCreateBuffer(context, CL_MEM_HOST_WRITE_ONLY, 3 * BYTES, NULL, NULL), none = NULL;
    cl_buffer_region regions[] = {{0, BYTES}, {BYTES, 2 * BYTES}};
    cl_kernel kernel = clCreateKernel(program, "mixed", NULL);
    struct { cl_int shift; cl_float times; } rule = {7, 0.5f};
    cl_float4 bias = {{1, 2, 3, 4}};
    MUST(clEnqueueWriteBuffer(queue, whole, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, regions + i, NULL);
        SET(kernel, i, part);
    }
    MUST(clSetKernelArg(kernel, 2, 16 * sizeof(float), NULL));
    SET(kernel, 3, rule);
    SET(kernel, 4, bias);
    SET(kernel, 5, none);
    launch(queue, kernel, 32, 16, NULL);
    MUST(clFinish(queue));
}

/* Every kind of transfer, and kernels that cannot be captured or given another group size. */
static void variety(void)
{
    cl_command_queue queue = new_queue();
    cl_mem output = new_buffer(BYTES), other = new_buffer(BYTES);
    size_t zero[] = {0, 0, 0}, block[] = {16, 4, 1};
    cl_kernel fixed = clCreateKernel(program, "fixed", NULL), paint = clCreateKernel(program, "paint", NULL);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 4};
    cl_mem picture = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    MUST(clEnqueueFillBuffer(queue, other, host, 4, 0, BYTES, 0, NULL, NULL));
    MUST(clEnqueueCopyBuffer(queue, other, output, 0, 0, 256, 0, NULL, NULL));
    MUST(clEnqueueWriteBufferRect(queue, output, CL_TRUE, zero, zero, block, 32, 0, 0, 0, host, 0, NULL, NULL));
    void *view = clEnqueueMapBuffer(queue, output, CL_TRUE, CL_MAP_WRITE, 0, 128, 0, NULL, NULL, NULL);
    MUST(clEnqueueUnmapMemObject(queue, output, view, 0, NULL, NULL));
    MUST(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, BYTES, NULL, 0, NULL, NULL) == CL_SUCCESS);
    SET(fixed, 0, output);
    launch(queue, fixed, 0, 2, NULL);
    SET(paint, 0, picture);
    launch(queue, paint, 0, 16, NULL);
    MUST(clEnqueueReadImage(queue, picture, CL_TRUE, zero, block, 0, 0, host, 0, NULL, NULL));
}

static void link_from_parts(void)
{
    const char *texts[] = {
        "#include \"twice.h\"\nkernel void scale(global const float *input, global float *output, float factor)"
        "{ output[get_global_id(0)] = STEP * factor * twice(input[get_global_id(0)]); }",
        "float twice(float x) { return STEP * x; }", "float twice(float x);"};
    const char *name = "twice.h";
    cl_program parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = clCreateProgramWithSource(context, 1, texts + i, NULL, NULL);
    MUST(clCompileProgram(parts[0], 1, &device, "-DSTEP=3", 1, parts + 2, &name, NULL, NULL));
    MUST(clCompileProgram(parts[1], 1, &device, "-DSTEP=2", 0, NULL, NULL, NULL, NULL));
    program = clLinkProgram(context, 1, &device, NULL, 2, parts, NULL, NULL, NULL);
}

/* With a path, the binary is left there for the next run, which takes it in place of its own. */
static void reload_from_binary(const char *path)
{
    size_t size;
    MUST(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(2 * size);
    FILE *cache = path ? fopen(path, "rb") : NULL;
    if (cache)
        size = fread(binary, 1, 2 * size, cache);
    else
        MUST(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    if (path && !cache)
        fwrite(binary, 1, size, fopen(path, "wb"));
    program = clCreateProgramWithBinary(context, 1, &device, &size, (void *)&binary, NULL, NULL);
    MUST(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
}

static void nothing(void *arguments) { (void)arguments; }

/* Migrations, a native kernel, SVM copies, launches that fail, and queries about profiling. */
static void gaps(void)
{
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem output = new_buffer(BYTES);
    cl_kernel kernel = clCreateKernel(program, "fixed", NULL);
    cl_event done, gate = clCreateUserEvent(context, NULL);
    cl_ulong ns;
    size_t size = N, group = 2, odd = 3, length;
    MUST(clEnqueueMigrateMemObjects(queue, 1, &output, 0, 0, NULL, &done));
    MUST(clEnqueueNativeKernel(queue, nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    char *block = clSVMAlloc(context, 0, BYTES, 0), *other = clSVMAlloc(context, 0, BYTES, 0);
    const void *parts[] = {block + 64, other};
    size_t lengths[] = {128, 0};
    MUST(clSetKernelArgSVMPointer(clCreateKernel(program, "scale", NULL), 0, block + 128));
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, block, host, BYTES, 0, NULL, NULL));
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, host, block + 16, 100, 0, NULL, NULL));
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, other, block, 200, 0, NULL, NULL));
    MUST(clEnqueueSVMMigrateMem(queue, 2, parts, lengths, 0, 0, NULL, NULL));
    MUST(clFinish(queue));
    clSVMFree(context, other);
    MUST(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, 8, &ns, NULL) != CL_PROFILING_INFO_NOT_AVAILABLE);
    MUST(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &length));
    MUST(length != 0);
    SET(kernel, 0, output);
    MUST(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &odd, 0, NULL, NULL) == CL_SUCCESS);
    MUST(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &group, 1, &gate, &done));
    MUST(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES));
    clWaitForEvents(1, &done);
}

static void *extension(const char *name)
{
    cl_platform_id platform;
    MUST(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    return clGetExtensionFunctionAddressForPlatform(platform, name);
}

/* Headers differ on this provisional extension, so its functions are called without them. */
#define CALL(name, ...) MUST(((cl_int (*)(void *, ...))extension(name))(__VA_ARGS__))

/* One command buffer with a launch, and one with a fill, two launches and a copy. Each runs thrice. */
static void batches(void)
{
    void *(*create)(cl_uint, cl_command_queue *, void *, cl_int *) = extension("clCreateCommandBufferKHR");
    cl_int (*enqueue)(cl_uint, void *, void *, cl_uint, void *, void *) = extension("clEnqueueCommandBufferKHR");
    cl_command_queue queue = new_queue();
    cl_mem input = new_buffer(BYTES), output = new_buffer(BYTES);
    cl_kernel fixed = clCreateKernel(program, "fixed", NULL), scale = clCreateKernel(program, "scale", NULL);
    size_t size = N, group = 2, zero = 0;
    float one = 1;
    void *single = create(1, &queue, NULL, NULL), *several = create(1, &queue, NULL, NULL);
    SET(scale, 0, input);
    SET(scale, 1, output);
    SET(scale, 2, one);
    SET(fixed, 0, input);
    CALL("clCommandNDRangeKernelKHR", single, NULL, NULL, scale, 1, NULL, &size, &group, 0, NULL, NULL, NULL);
    CALL("clCommandFillBufferKHR", several, NULL, NULL, input, &one, sizeof one, zero, BYTES, 0, NULL, NULL, NULL);
    for (int i = 0; i < 2; i++)
        CALL("clCommandNDRangeKernelKHR", several, NULL, NULL, fixed, 1, NULL, &size, &group, 0, NULL, NULL, NULL);
    CALL("clCommandCopyBufferKHR", several, NULL, NULL, input, output, zero, zero, size, 0, NULL, NULL, NULL);
    CALL("clFinalizeCommandBufferKHR", single);
    CALL("clFinalizeCommandBufferKHR", several);
    MUST(clReleaseKernel(fixed));
    for (int i = 0; i < 3; i++) {
        MUST(enqueue(0, NULL, several, 0, NULL, NULL));
        MUST(enqueue(1, &queue, single, 0, NULL, NULL));
        MUST(clFinish(queue));
    }
    printf("result %g\n", fetch(queue, output));
    extension("clRemapCommandBufferKHR");
}

/* Each write has another size, and the buffer is named only after all of them. */
static void many(long count)
{
    cl_command_queue queue = new_queue();
    cl_mem buffer = new_buffer(BYTES);
    cl_kernel kernel = clCreateKernel(program, "fixed", NULL);
    for (long i = 0; i < count; i++)
        MUST(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 1 + i % BYTES, host, 0, NULL, NULL));
    SET(kernel, 0, buffer);
    MUST(clFinish(queue));
}

int main(int count, char **words)
{
    char *mode = count > 1 ? words[1] : "plain", line[100];
#define IS(name) (strcmp(mode, name) == 0)
    if (IS("list")) {
        cl_platform_id platform;
        cl_uint platforms;
        MUST(clGetPlatformIDs(1, &platform, &platforms));
        MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
        MUST(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof line, line, NULL));
        printf("%u platform, with %s\n", platforms, line);
        return 0;
    }
    if (IS("fork")) {
        cl_uint platforms;
        MUST(clGetPlatformIDs(0, NULL, &platforms));
        if (fork() != 0)
            wait(NULL);
    }
    open_device(IS("own-hints"));
    if (IS("linked"))
        link_from_parts();
    if (IS("binary"))
        reload_from_binary(words[2]);
    if (IS("tidy"))
        MUST(unlink("headers/gain.h"));
    if (IS("mixed")) {
        mixed();
    } else if (IS("gaps")) {
        gaps();
    } else if (IS("batches")) {
        batches();
    } else if (IS("variety")) {
        variety();
    } else if (IS("many")) {
        many(atol(words[2]));
    } else if (IS("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(threads + i, NULL, work, mode);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    } else {
        signal(SIGINT, on_signal);
        signal(SIGTERM, on_signal);
        work(mode);
    }
    if (IS("parent"))
        MUST(system(words[0]));
    if (IS("crash"))
        *(volatile int *)(size_t)count = 1;
    if (IS("echo") && fgets(line, sizeof line, stdin))
        fprintf(stderr, "read %s", line);
    while (IS("wait") && !signals)
        usleep(1000);
    printf("messages %d, signals %d\n", messages, (int)signals);
    return IS("fail") ? 3 : 0;
}
