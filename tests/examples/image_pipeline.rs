//! `image_pipeline`, on folders that each test fills.

use std::ffi::OsStr;
use std::fs;
use std::io::Cursor;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ColorType, DynamicImage, ImageDecoder, ImageEncoder, ImageReader};

use crate::program::{Example, best_device, devices};

const FOLDERS: [&str; 3] = ["in", "--output", "out"];

/// The example, with an empty folder `in`.
struct Pipeline(Example);

impl Pipeline {
    fn new() -> Self {
        let example = Example::new("image_pipeline");
        fs::create_dir(example.path("in")).unwrap();
        Self(example)
    }

    fn add(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path("in").join(name), contents).unwrap();
    }

    #[track_caller]
    fn succeeds(&self, flags: &[&str]) -> Vec<String> {
        self.0.succeeds(&[&FOLDERS, flags].concat())
    }

    /// It must report just these files, each with its reason, and then fail.
    #[track_caller]
    fn reports(&self, flags: &[&str], failures: &[(&str, &str)]) {
        let (_, stderr) = self.0.run(&[&FOLDERS, flags].concat(), 1);
        for (name, reason) in failures {
            let start = format!("in/{name}: ");
            let says_so = |line: &str| line.starts_with(&start) && line.contains(reason);
            assert!(stderr.lines().any(says_so), "{name}, {reason}: {stderr}");
        }
        let rest = Vec::from_iter(stderr.lines().skip(failures.len()));
        let summary = format!("error: {} of ", failures.len());
        assert!(rest.len() == 1 && rest[0].starts_with(&summary), "{stderr}");
    }

    fn outputs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.path("out")).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into()));
        names.sort();
        names
    }

    fn decoder(&self, name: &str) -> impl ImageDecoder + use<> {
        let file = Cursor::new(fs::read(self.0.path("out").join(name)).unwrap());
        let reader = ImageReader::new(file).with_guessed_format().unwrap();
        reader.into_decoder().unwrap()
    }

    fn result(&self, name: &str) -> DynamicImage {
        DynamicImage::from_decoder(self.decoder(name)).unwrap()
    }
}

fn png(width: u32, colour: ColorType, samples: &[u8]) -> Vec<u8> {
    let height = samples.len() as u32 / width / u32::from(colour.bytes_per_pixel());
    let mut file = Vec::new();
    let encoder = PngEncoder::new(&mut file);
    encoder
        .write_image(samples, width, height, colour.into())
        .unwrap();
    file
}

fn dot() -> Vec<u8> {
    png(1, ColorType::L8, &[7])
}

/// 64 x 32 and grey, with its left half black and its right half white.
fn jpeg(amend: impl FnOnce(&mut JpegEncoder<&mut Vec<u8>>)) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = JpegEncoder::new(&mut file);
    amend(&mut encoder);
    let samples = [[0; 32], [255; 32]].concat().repeat(32);
    encoder
        .write_image(&samples, 64, 32, ColorType::L8.into())
        .unwrap();
    file
}

/// For what the encoder cannot write. `kind` is the header from the bit depth on.
fn raw_png(size: [u32; 2], kind: [u8; 5], extra: &[(&[u8; 4], &[u8])], rows: &[u8]) -> Vec<u8> {
    let header = [size.map(u32::to_be_bytes).as_flattened(), &kind].concat();
    let data = miniz_oxide::deflate::compress_to_vec_zlib(rows, 1);
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    let (first, last) = ([(b"IHDR", &*header)], [(b"IDAT", &*data), (b"IEND", &[])]);
    for (name, body) in [&first, extra, &last].concat() {
        let chunk = [name, body].concat();
        file.extend((body.len() as u32).to_be_bytes());
        file.extend(&chunk);
        file.extend(crc32fast::hash(&chunk).to_be_bytes());
    }
    file
}

/// An 8 x 8 JPEG file of one colour, with a level of 192 or more, or of 64 or less, for each
/// component. One of four components is Adobe's CMYK, where 255 means no ink.
fn flat_jpeg(is_progressive: bool, levels: &[u8]) -> Vec<u8> {
    let mut file = vec![0xFF, 0xD8];
    let mut segment = |marker, body: &[u8]| {
        file.extend([0xFF, marker, 0, body.len() as u8 + 2]);
        file.extend(body);
    };
    let (count, ids) = (levels.len() as u8, 1..=levels.len() as u8);
    if count == 4 {
        segment(0xEE, b"Adobe\0\x64\0\0\0\0\0");
    }
    segment(0xDB, &[&[0][..], &[8; 64]].concat());
    let components = Vec::from_iter(ids.clone().flat_map(|id| [id, 0x11, 0]));
    let frame = [&[8, 0, 8, 0, 8, count][..], &components].concat();
    segment(if is_progressive { 0xC2 } else { 0xC0 }, &frame);
    // Each table's only code is `0`: for DC "seven bits follow", and for AC "end of block".
    segment(0xC4, &[&[0x00, 1][..], &[0; 15], &[7]].concat());
    segment(0xC4, &[&[0x10, 1][..], &[0; 15], &[0]].concat());
    let tables = Vec::from_iter(ids.flat_map(|id| [id, 0]));
    let last = if is_progressive { 0 } else { 63 };
    segment(0xDA, &[&[count][..], &tables, &[0, last, 0]].concat());

    let end_of_block = if is_progressive { "" } else { "0" };
    let block = |&level: &u8| {
        let bits = if level > 128 { level - 128 } else { level - 1 };
        format!("0{bits:07b}{end_of_block}")
    };
    let bits = String::from_iter(levels.iter().map(block)) + "1111111";
    let byte = |bits: &[u8]| bits.iter().fold(0, |byte, bit| byte << 1 | bit & 1);
    file.extend(bits.as_bytes().chunks_exact(8).map(byte));
    file.extend([0xFF, 0xD9]);
    file
}

#[test]
fn without_arguments_it_checks_its_own_pictures() {
    let example = Example::new("image_pipeline");
    let lines = example.succeeds(&[]);
    assert_eq!(lines[0], format!("Device: {}", best_device()));
    assert_eq!(lines[2], "All 12 results are correct.");

    let device = &devices(2)[1];
    for filter in ["sharpen", "edges"] {
        let lines = example.succeeds(&["--filter", filter, "-o", filter, "--device", device]);
        assert!(lines[0].starts_with(&format!("Device: {device} ")));
        assert_eq!(lines[2], "All 12 results are correct.");
        assert_eq!(fs::read_dir(example.path(filter)).unwrap().count(), 12);
    }
}

#[test]
fn each_filter_gives_known_values_across_and_down() {
    let (pipeline, step) = (Pipeline::new(), [40, 40, 40, 200, 200, 200]);
    pipeline.add("row.png", png(6, ColorType::L8, &step));
    pipeline.add("column.png", png(1, ColorType::L8, &step));
    for (filter, expected) in [
        ("blur", [40, 50, 90, 150, 190, 200]),
        ("sharpen", [40, 30, 0, 250, 210, 200]),
        ("edges", [0, 0, 160, 160, 0, 0]),
    ] {
        pipeline.succeeds(&["--filter", filter]);
        assert_eq!(pipeline.result("row.png").as_bytes(), expected);
        assert_eq!(pipeline.result("column.png").as_bytes(), expected);
    }
}

#[test]
fn colour_under_transparent_pixels_does_not_bleed() {
    let pipeline = Pipeline::new();
    pipeline.add(
        "a.png",
        png(2, ColorType::Rgba8, &[99, 0, 0, 255, 0, 255, 0, 0]),
    );
    for (filter, expected) in [
        ("blur", [99, 0, 0, 175, 99, 0, 0, 80]),
        ("sharpen", [99, 0, 0, 255, 0, 0, 0, 0]),
        ("edges", [0, 0, 0, 255, 0, 0, 0, 0]),
    ] {
        pipeline.succeeds(&["--filter", filter]);
        assert_eq!(pipeline.result("a.png").as_bytes(), expected);
    }
}

#[test]
fn reads_every_kind_of_png() {
    let pipeline = Pipeline::new();
    let palette = [(b"PLTE", &[0, 0, 0, 10, 20, 30][..]), (b"tRNS", &[0, 128])];
    pipeline.add(
        "palette.png",
        raw_png([1, 1], [8, 3, 0, 0, 0], &palette, &[0, 1]),
    );
    pipeline.add("bit.png", raw_png([2, 1], [1, 0, 0, 0, 0], &[], &[0, 0x40]));
    pipeline.add(
        "interlaced.png",
        raw_png([2, 1], [8, 0, 0, 0, 1], &[], &[0, 0, 0, 160]),
    );
    pipeline.add("grey-alpha.png", png(1, ColorType::La8, &[9, 77]));
    pipeline.add(
        "deep.png",
        png(2, ColorType::L16, bytemuck::bytes_of(&[1_u16, 16_001])),
    );
    pipeline.succeeds(&[]);
    for (name, colour, samples) in [
        ("palette.png", ColorType::Rgba8, &[10, 20, 30, 128][..]),
        ("bit.png", ColorType::L8, &[80, 175]),
        ("interlaced.png", ColorType::L8, &[50, 110]),
        ("grey-alpha.png", ColorType::La8, &[9, 77]),
        (
            "deep.png",
            ColorType::L16,
            bytemuck::bytes_of(&[5_001_u16, 11_001]),
        ),
    ] {
        let result = pipeline.result(name);
        assert_eq!(
            (result.color(), result.as_bytes()),
            (colour, samples),
            "{name}"
        );
    }
}

#[test]
fn reads_every_kind_of_jpeg() {
    let pipeline = Pipeline::new();
    pipeline.add("grey.jpg", flat_jpeg(false, &[200]));
    pipeline.add("progressive.jpg", flat_jpeg(true, &[50]));
    pipeline.add("cmyk.jpg", flat_jpeg(false, &[200, 50, 1, 255]));
    pipeline.add(
        "trailer.jpg",
        [&flat_jpeg(false, &[222])[..], b"a video"].concat(),
    );
    pipeline.succeeds(&["--quality", "100"]);
    for (name, colour) in [
        ("grey.jpg", &[200][..]),
        ("progressive.jpg", &[50]),
        ("cmyk.jpg", &[200, 50, 1]),
        ("trailer.jpg", &[222]),
    ] {
        let (found, expected) = (pipeline.result(name).into_bytes(), colour.repeat(64));
        let is_close = found
            .iter()
            .zip(&expected)
            .all(|(a, b)| a.abs_diff(*b) <= 2);
        assert!(
            found.len() == expected.len() && is_close,
            "{name}: {found:?}"
        );
    }
}

#[test]
fn turns_a_photo_upright_and_keeps_a_profile_that_fits() {
    let pipeline = Pipeline::new();
    let clockwise = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let profile = |space: &[u8]| [&[0; 16], space, &[0; 108]].concat();
    pipeline.add(
        "turned.jpg",
        jpeg(|e| e.set_exif_metadata(clockwise.into()).unwrap()),
    );
    pipeline.add(
        "fits.jpg",
        jpeg(|e| e.set_icc_profile(profile(b"GRAY")).unwrap()),
    );
    pipeline.add(
        "other.jpg",
        jpeg(|e| e.set_icc_profile(profile(b"CMYK")).unwrap()),
    );
    pipeline.succeeds(&[]);

    let turned = pipeline.result("turned.jpg").into_luma8();
    assert_eq!(turned.dimensions(), (32, 64));
    assert!(turned[(31, 0)][0] < 9 && turned[(0, 63)][0] > 246);
    assert_eq!(
        pipeline.decoder("turned.jpg").exif_metadata().unwrap(),
        None
    );
    let kept = |name| pipeline.decoder(name).icc_profile().unwrap();
    assert_eq!(kept("fits.jpg"), Some(profile(b"GRAY")));
    assert_eq!(kept("other.jpg"), None);
}

#[test]
fn keeps_names_and_leaves_out_other_files() {
    let pipeline = Pipeline::new();
    let names = [&b"B.PNG"[..], b"a.jpg", b"a.png", b"caf\xE9 1.Jpeg"];
    let names = names.map(|name| Path::new(OsStr::from_bytes(name)));
    names.iter().for_each(|name| pipeline.add(name, dot()));
    pipeline.add("notes.txt", "text");
    pipeline.add("._a.png", "attributes");
    fs::create_dir(pipeline.0.path("in/album.png")).unwrap();
    pipeline.add("album.png/inner.png", dot());

    let lines = pipeline.succeeds(&[]);
    assert!(
        lines[1].starts_with("Wrote 4 of 4 pictures to out in "),
        "{lines:?}"
    );
    assert_eq!(lines[2], "Sub-folders and other files left out: 3.");
    assert_eq!(pipeline.outputs(), names);
    assert_eq!(fs::read(pipeline.0.path("out/a.jpg")).unwrap(), dot());
    let mode = |name| fs::metadata(pipeline.0.path(name)).unwrap().permissions();
    assert_eq!(mode("out/a.png"), mode("in/a.png"));
}

#[test]
fn reports_bad_files_and_finishes_the_others() {
    let pipeline = Pipeline::new();
    // The end marker stands for that of a thumbnail.
    let photo = jpeg(|e| e.set_exif_metadata(vec![0xFF, 0xD9]).unwrap());
    let drawing = png(16, ColorType::L8, &Vec::from_iter(0..=255));
    pipeline.add("cut.jpg", &photo[..photo.len() - 20]);
    pipeline.add("cut.png", &drawing[..drawing.len() - 30]);
    pipeline.add("empty.png", "");
    pipeline.add("page.jpg", "<html>");
    pipeline.add("gif.png", "GIF89a");
    pipeline.add(
        "bomb.png",
        raw_png([100_000; 2], [8, 0, 0, 0, 0], &[], &[0; 99]),
    );
    symlink("gone", pipeline.0.path("in/link.png")).unwrap();
    let fifo = Command::new("mkfifo")
        .arg(pipeline.0.path("in/fifo.png"))
        .status();
    assert!(fifo.unwrap().success());
    pipeline.add("blocked.png", dot());
    fs::create_dir_all(pipeline.0.path("out/blocked.png")).unwrap();
    pipeline.add("a.png", dot());
    pipeline.add("z.jpg", &photo);

    let failures = [
        ("cut.jpg", "cut off"),
        ("cut.png", "cut off"),
        ("empty.png", "is empty"),
        ("page.jpg", "neither PNG nor JPEG"),
        ("gif.png", "image/gif"),
        ("bomb.png", "100000 x 100000 pixels it needs 38147 MiB"),
        ("link.png", "link to gone is broken"),
        ("fifo.png", "not a regular file"),
        ("blocked.png", "cannot write out/blocked.png"),
    ];
    for in_flight in ["1", "16"] {
        pipeline.reports(&["--in-flight", in_flight], &failures);
        assert_eq!(
            pipeline.outputs(),
            ["a.png", "blocked.png", "z.jpg"].map(Path::new)
        );
    }
}

#[test]
fn pictures_take_turns_in_little_memory() {
    let pipeline = Pipeline::new();
    // Each needs over half of the memory.
    let picture = png(128, ColorType::Rgba16, &vec![255; 160 << 10]);
    (0..5).for_each(|i| pipeline.add(format!("{i}.png"), &picture));
    pipeline.add("2-large.png", png(512, ColorType::L8, &vec![0; 256 << 10]));
    pipeline.reports(
        &["--memory", "1"],
        &[("2-large.png", "needs 2 MiB, and --memory is 1")],
    );
    assert_eq!(pipeline.outputs().len(), 5);
}

#[test]
fn never_replaces_an_input() {
    let (pipeline, original) = (Pipeline::new(), png(2, ColorType::L8, &[0, 255]));
    let example = &pipeline.0;
    pipeline.add("a.png", &original);
    symlink("in", example.path("alias")).unwrap();
    for output in ["in", "./in/", "alias", "in/new/.."] {
        example.fails(&["in", "--output", output], "is the input folder");
    }

    fs::create_dir(example.path("out")).unwrap();
    fs::write(example.path("out/a.png"), &original).unwrap();
    symlink("../out/a.png", example.path("in/b.png")).unwrap();
    pipeline.reports(&[], &[("a.png", "out/a.png is one of the inputs")]);
    for name in ["in/a.png", "in/b.png"] {
        assert_eq!(fs::read(example.path(name)).unwrap(), original);
    }
}

#[test]
fn results_go_into_a_sub_folder_by_default() {
    let pipeline = Pipeline::new();
    pipeline.add("a.png", dot());
    for _ in 0..2 {
        assert_eq!(pipeline.0.succeeds(&["in"]).len(), 2);
        assert_eq!(
            fs::read(pipeline.0.path("in/filtered/a.png")).unwrap(),
            dot()
        );
    }
}

#[test]
fn writes_a_timeline_with_a_launch_for_each_picture() {
    let pipeline = Pipeline::new();
    pipeline.add("a.png", dot());
    pipeline.add("b.png", dot());
    pipeline.succeeds(&["--timeline", "run.json"]);
    let json = fs::read(pipeline.0.path("run.json")).unwrap();
    let timeline: serde_json::Value = serde_json::from_slice(&json).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let count = |kind| events.iter().filter(|event| event["cat"] == kind).count();
    assert_eq!(["upload", "launch", "download"].map(count), [2; 3]);
    assert!(count("cpu_task") > 0);
}

#[test]
fn a_timeline_that_cannot_be_written_costs_no_work() {
    let pipeline = Pipeline::new();
    pipeline.add("a.png", dot());
    let arguments = [&FOLDERS[..], &["--timeline", "missing/run.json"]].concat();
    (pipeline.0).fails(&arguments, "cannot write missing/run.json");
    assert!(!pipeline.0.path("out/a.png").exists());
}

#[test]
fn explains_bad_arguments() {
    let pipeline = Pipeline::new();
    let example = &pipeline.0;
    example.fails(&["in"], "in has no PNG or JPEG files");
    example.fails(&["missing"], "cannot list missing");
    pipeline.add("a.png", dot());
    example.fails(&["in/a.png"], "cannot list in/a.png");
    example.fails(&["in", "--output", "in/a.png"], "cannot make in/a.png");
    example.fails(&["in", "--device", "abacus"], "invalid device `abacus`");
    for flag in ["--in-flight", "--memory", "--quality", "--filter"] {
        example.refuses_usage(&["in", flag, "0"], flag);
    }
}
