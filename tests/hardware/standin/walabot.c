/* A stand-in for the vendor's libWalabotAPI.so: its symbols, call order and errors.
 *
 * Build with -DGENERATION=10 or 12. Everything else is in the settings folder:
 *   signals   int32 frames, pairs, samples, sweep in µs, loop in ms; int32 (pairs, 2) antennas;
 *             then as doubles the time axis and (frames, pairs, samples) amplitudes. They are
 *             served in a loop: one at each trigger. If the loop has a length, the first half
 *             are served by the clock, with noise from the second half
 *   fault     one word, read anew at each step, so that a test can start and end a fault
 *   device    locked while connected, as the USB interface is claimed
 *   logs      a link to the folder in which it keeps a log open, if a test makes one
 *   antennas  doubles (18, 3) for GetAntennaLocation, which fails without them
 *   calls     gets a line for each call that changes the state, and for each call out of order
 */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    ALREADY_RECORDING = 3, TRIGGER_NOT_STARTED = 4, READ_NOT_STARTED = 5, BAD_PAIR = 7,
    NO_DATA = 11, USB_READ = 12, USB_DOWN = 17, NOT_FOUND = 19, BAD_PROFILE = 22, GENERAL = 24,
    SETTINGS_FOLDER = 0xE0000, LOG = 0xF0000, UNLISTED = 0x60000,
    EXTENDED = 0xBEEF,
};
enum { CLEAN, INITIALIZED, CONNECTED, CONFIGURED, SCANNING };
enum { MAX_PAIRS = 324, MAX_SAMPLES = 8192, MID_FRAME = 17, SMALL_BOARD_PAIRS = 43 };

typedef struct { int txAntenna, rxAntenna; } AntennaPair;

static char folder[4096];
static const char *error_text = "";
static int state = CLEAN, device = -1, signals = -1, triggered, small_board, served;
static unsigned frame, moment;
static struct { int32_t frames, pairs, samples, sweep_us, loop_ms; } header;
static AntennaPair pairs[MAX_PAIRS];
static double amplitudes[MAX_SAMPLES], times[MAX_SAMPLES];
static char fault[32];

static int open_file(const char *name, int flags) {
    char path[4200];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC, 0666);
}

static int note(const char *call) {
    int file = open_file("calls", O_WRONLY | O_APPEND | O_CREAT);
    if (file < 0) return -1;
    dprintf(file, "%d %s\n", getpid(), call);
    return close(file);
}

static int fail(int code, const char *text) {
    error_text = text;
    return GENERATION == 12 ? 1 : code;
}

static int out_of_order(int code) {
    note("OUT_OF_ORDER");
    return fail(code, "Call out of order");
}

static void read_fault(void) {
    memset(fault, 0, sizeof fault);
    int file = open_file("fault", O_RDONLY);
    if (file < 0) return;
    if (read(file, fault, sizeof fault - 1) > 0) fault[strcspn(fault, "\n")] = 0;
    close(file);
}

static int is(const char *name) { return !strcmp(fault, name); }

/* For good, and deaf to every signal that can be blocked. */
static void hang(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    note("HUNG");
    for (;;) pause();
}

/* The file is opened for each trigger, so that a test can change the scene. */
static int open_signals(void) {
    if (signals >= 0) close(signals);
    signals = open_file("signals", O_RDONLY);
    return read(signals, &header, sizeof header) > 0
        && read(signals, pairs, header.pairs * sizeof *pairs) > 0
        && read(signals, times, header.samples * sizeof *times) > 0;
}

static int set_up(const char *call, const char *path) {
    snprintf(folder, sizeof folder, "%s", path);
    /* libusb fails to start without a netlink socket, which a service's sandbox may refuse. */
    int hotplug = socket(AF_NETLINK, SOCK_RAW, 15);
    if (hotplug < 0 || close(hotplug)) return fail(GENERAL, "Cannot start libusb");
    if (note(call)) return fail(SETTINGS_FOLDER, "Cannot open the database");
    read_fault();
    if (is("internal")) return fail(GENERAL, "Internal error: Type 1");
    char link[2], logs[4200];
    snprintf(logs, sizeof logs, "%s/logs", folder);
    if (readlink(logs, link, sizeof link) > 0 && open_file("logs/sdk.log", O_WRONLY | O_CREAT) < 0)
        return fail(LOG, "Cannot open the log file");
    puts("stand-in SDK: chatter on standard output");
    fflush(stdout);
    state = INITIALIZED;
    return 0;
}

#if GENERATION == 12
int Walabot_SetSettingsFolder(char *path) { return path ? 0 : 1; }

/* The config file's one line names the settings folder. */
int Walabot_Initialize(const char *config_file) {
    char path[4096];
    FILE *config = fopen(config_file, "r");
    if (!config) return fail(SETTINGS_FOLDER, "Cannot open the config file");
    int found = fscanf(config, "%4095[^\n]", path);
    fclose(config);
    return found == 1 ? set_up("Initialize", path) : fail(SETTINGS_FOLDER, "Empty config file");
}

int Walabot_Clean(void) {
    if (state != INITIALIZED) return out_of_order(GENERAL);
    state = CLEAN;
    return note("Clean");
}
#else
int Walabot_SetSettingsFolder(char *path) { return set_up("SetSettingsFolder", path); }
#endif

int Walabot_ConnectAny(void) {
    if (state != INITIALIZED) return out_of_order(SETTINGS_FOLDER);
    read_fault();
    if (is("hung_connecting")) hang();
    if (is("unlisted")) return fail(UNLISTED, "Unlisted error");
    device = is("absent") ? -1 : open_file("device", O_RDWR);
    if (device < 0 || flock(device, LOCK_EX | LOCK_NB) || !open_signals()) {
        close(device);
        return fail(NOT_FOUND, "No available devices have been found");
    }
    small_board = is("small_board");
    frame = getpid();
    state = CONNECTED;
    return note("ConnectAny");
}

int Walabot_Disconnect(void) {
    if (state < CONNECTED) return out_of_order(GENERAL);
    close(device);
    state = INITIALIZED;
    return note("Disconnect");
}

int Walabot_SetProfile(int profile) {
    if (state < CONNECTED) return out_of_order(NOT_FOUND);
    if (profile != 0x10000 && profile != 0x20000 && profile != 0x20001
        && !(profile == 0x40000 && GENERATION == 12))
        return fail(BAD_PROFILE, "Invalid profile");
    if (state != SCANNING || GENERATION == 12) state = CONFIGURED;
    char call[32];
    snprintf(call, sizeof call, "SetProfile(%#x)", profile);
    return note(call);
}

int Walabot_SetDynamicImageFilter(int filter) {
    if (state < CONFIGURED) return out_of_order(GENERAL);
    return note(filter ? "SetDynamicImageFilter(motion)" : "SetDynamicImageFilter(0)");
}

int Walabot_Start(void) {
    if (state != CONFIGURED) return out_of_order(state == SCANNING ? ALREADY_RECORDING : GENERAL);
    state = SCANNING;
    triggered = 0;
    return note("Start");
}

int Walabot_Stop(void) {
    if (state != SCANNING) return out_of_order(GENERAL);
    state = CONFIGURED;
    return note("Stop");
}

int Walabot_StartCalibration(void) { return note("StartCalibration"); }

static unsigned moment_by_the_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t phase_ms = (now.tv_sec * 1000LL + now.tv_nsec / 1000000) % header.loop_ms;
    return phase_ms * (header.frames / 2) / header.loop_ms;
}

static int read_row(double *samples, off_t row) {
    off_t size = header.samples * sizeof *samples;
    off_t first = sizeof header + header.pairs * sizeof *pairs + size;
    return pread(signals, samples, size, first + row * size) == size;
}

static unsigned scrambled(unsigned number) {
    number *= 2654435761u;
    return number ^ number >> 15;
}

/* Noise that came round again would look like breathing. So its rows are drawn by lot, and no two
 * workers draw alike. */
static int read_moment(int pair) {
    static double noise[MAX_SAMPLES];
    int half = header.frames / 2 * header.pairs;
    unsigned seed = scrambled(scrambled(getpid()) + frame * MAX_PAIRS + pair);
    if (!read_row(amplitudes, moment * header.pairs + pair)
        || !read_row(noise, half + rand_r(&seed) % half))
        return 0;
    for (int i = 0; i < header.samples; i++) amplitudes[i] += noise[i];
    return 1;
}

int Walabot_Trigger(void) {
    if (state != SCANNING) return out_of_order(TRIGGER_NOT_STARTED);
    read_fault();
    if (is("hung")) hang();
    if (is("absent") || is("small_board") != small_board || !open_signals())
        return fail(USB_DOWN, "USB device went down");
    if (is("counted")) note("Trigger");
    usleep(header.sweep_us);
    frame += !is("frozen");
    if (header.loop_ms && !is("frozen")) moment = moment_by_the_clock();
    triggered = 1;
    served = 0;
    return 0;
}

int Walabot_GetAntennaPairs(AntennaPair **list, int *count) {
    static AntennaPair small[SMALL_BOARD_PAIRS];
    if (state < CONFIGURED) return out_of_order(READ_NOT_STARTED);
    for (int i = 0; i < SMALL_BOARD_PAIRS; i++)
        small[i] = (AntennaPair){4 + i / 4, 1 + i % 4 + 11 * (i % 4 == 3)};
    *list = small_board ? small : pairs;
    *count = small_board ? SMALL_BOARD_PAIRS : header.pairs;
    return 0;
}

/* Every pair's signal comes in the same buffer. */
int Walabot_GetSignal(int tx, int rx, double **signal, double **time, int *count) {
    if (state != SCANNING) return out_of_order(READ_NOT_STARTED);
    if (!triggered) return out_of_order(NO_DATA);
    if (small_board) return fail(GENERAL, "Raw signals are not available on this board");
    int pair = 0;
    while (pair < header.pairs && (pairs[pair].txAntenna != tx || pairs[pair].rxAntenna != rx))
        pair++;
    if (pair == header.pairs) return fail(BAD_PAIR, "Invalid antenna pair");

    off_t row = (off_t)(frame % header.frames) * header.pairs + pair;
    if (!(header.loop_ms ? read_moment(pair) : read_row(amplitudes, row)))
        return fail(NO_DATA, "No data");
    *signal = amplitudes;
    *time = times;
    *count = is("short") ? header.samples / 2 : header.samples;
    if (served++ != MID_FRAME) return 0;

    if (is("unplugged")) return fail(USB_READ, "USB read failure");
    if (is("bad_pair")) return fail(BAD_PAIR, "Invalid antenna pair");
    if (is("late_sweep")) usleep(40000);
    if (is("crash")) raise(SIGSEGV);
    if (is("nan")) amplitudes[1001] = NAN;
    if (is("one_short")) *count -= 1;
    if (is("null")) *signal = NULL;
    return 0;
}

int Walabot_GetStatus(int *status, double *percent) {
    static const int in_1_0[] = {0, 0, 1, 2, 3};
    *status = GENERATION == 12 ? state : in_1_0[state];
    *percent = 0;
    return 0;
}

int Walabot_GetVersion(char **version) {
    if (state < CONNECTED) return out_of_order(NOT_FOUND);
    *version = GENERATION == 12 ? "1.2-standin" : "1.0-standin";
    return 0;
}

const char *Walabot_GetErrorString(void) { return error_text; }

int Walabot_GetExtendedError(void) { return EXTENDED; }

int Walabot_GetAntennaLocation(int antenna, double *x, double *y, double *z) {
    double place[3];
    if (is("crash_locating")) raise(SIGSEGV);
    int file = open_file("antennas", O_RDONLY);
    ssize_t size = pread(file, place, sizeof place, (antenna - 1) * sizeof place);
    close(file);
    if (size != sizeof place) return fail(GENERAL, "No such antenna");
    *x = place[0], *y = place[1], *z = place[2];
    return 0;
}
