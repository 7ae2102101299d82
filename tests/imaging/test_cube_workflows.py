import hashlib
import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from distributed import LocalCluster
from PIL import Image
from rasterio.warp import transform_geom

from speclib import InputError, Library, import_files
from speclib.workflows.cubes import Regions, add_cubes, extract_cubes, list_cubes, relink_cubes

FRAMES = {"white": "{folder}/WHITEREF_{name}.hdr", "dark": "{folder}/DARKREF_{name}.hdr", "panel_reflectance": 0.95}


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "library")


@pytest.fixture
def vines(tmp_path, vine):
    """A folder of three raw scenes, each with its reference frames."""
    (folder := tmp_path / "vines").mkdir()
    scenes = {name: vine(shape=(80, 120), seed=seed) for seed, name in enumerate("abc")}
    for name, scene in scenes.items():
        scene.write(folder, name)
    return folder, scenes


@pytest.fixture
def halves(cube_of, library):
    """A reflectance cube of 20 x 30 pixels in the library, twice as bright on the right."""
    values = np.ones((20, 30, 1), np.float32) * np.linspace(0.1, 0.3, 5, dtype=np.float32)
    values[:, 15:] *= 2
    add_cubes(library, (cube := cube_of(values, wavelength=[450, 550, 650, 720, 800])).sidecar, "d")
    return cube


def stored(library):
    """Each scan's fields, with its `signal` and `spread`."""
    return library.sql("SELECT * FROM spectra ORDER BY sample_id, replicate").to_dicts()


def first_bands(library):
    return {scan["sample_id"]: round(scan["signal"][0], 4) for scan in stored(library)}


def test_from_raw_folder_to_spectra(library, vines):
    folder, scenes = vines
    report = extract_cubes(library, "d", [folder], constants={"Cultivar": "Syrah", "date": "3 June 2025"}, **FRAMES)
    assert [cube.status for cube in report.cubes] == ["extracted"] * 3
    for scan, cube, (name, scene) in zip(stored(library), report.cubes, scenes.items(), strict=True):
        assert (scan["sample_id"], scan["cube_id"], scan["quantity"]) == (name, name, "reflectance")
        np.testing.assert_allclose(scan["signal"], scene.canopy_mean, rtol=0.01)
        assert cube.regions[0]["n_pixels"] == pytest.approx(scene.canopy.sum(), rel=0.02) and min(scan["spread"]) > 0
    assert library.sql("SELECT DISTINCT cultivar, date::TEXT FROM samples").rows() == [("Syrah", "2025-06-03")]
    info = list_cubes(library)[0]
    assert Image.open(info.preview).size == (120, 80) and info.overlays["canopy"].is_file()

    version = library.version
    again = extract_cubes(library, "d", [folder], **FRAMES)
    assert {cube.status for cube in again.cubes} == {"unchanged"} and library.version == version


@pytest.mark.parametrize("added_before", [True, False])
def test_carries_on_after_an_interruption(library, vines, added_before):
    def interrupt(task, done, total):
        if (task, done) == ("Extracting", 1):
            raise KeyboardInterrupt

    given = {"paths": vines[0], **FRAMES}
    if added_before:
        add_cubes(library, dataset="d", **given)
        given = {}
    with pytest.raises(KeyboardInterrupt):
        extract_cubes(library, "d", progress=interrupt, **given)
    statuses = [cube.status for cube in extract_cubes(library, "d", **given).cubes]
    assert statuses == ["unchanged", "extracted", "extracted"]
    assert len(stored(library)) == 3


@pytest.mark.parametrize("regions", [{}, {"rectangles": ["10,10,60,50"]}])
def test_one_step_stores_what_two_do(library, vines, tmp_path, regions):
    def contents(library):
        pictures = {path.relative_to(library.path): path.read_bytes() for path in library.path.rglob("*.png")}
        scans = [scan | {"spectrum_id": None} for scan in stored(library)]
        return pictures, scans, library.sql("SELECT * FROM cubes ORDER BY cube_id").to_dicts()

    extract_cubes(library, "d", vines[0], **FRAMES, **regions)
    add_cubes(other := Library(tmp_path / "other"), vines[0], "d", **FRAMES)
    extract_cubes(other, "d", **regions)
    assert contents(library) == contents(other)
    assert stored(library)[0]["source_sha256"] == hashlib.sha256((vines[0] / "a.raw").read_bytes()).hexdigest()


@pytest.mark.parametrize(("typo", "cause"), [({"cubes": ["nope"]}, "no cube"), ({"mask": "nope.png"}, "not a file")])
def test_a_typo_adds_no_cube(library, vines, typo, cause):
    with pytest.raises(InputError, match=cause):
        extract_cubes(library, "d", vines[0], **FRAMES, **typo)
    assert not library.exists


def test_a_later_cube_of_the_same_name_gets_its_folder(library, vine, tmp_path):
    for folder in (tmp_path / "may", tmp_path / "june"):
        folder.mkdir()
        vine(shape=(80, 120), seed=len(folder.name)).write(folder, "v")
        extract_cubes(library, "d", folder, **FRAMES)
    assert [info.cube_id for info in list_cubes(library)] == ["june/v", "v"]


def test_a_new_cube_whose_regions_fail_is_still_added(library, vines):
    Image.fromarray(np.ones((80, 120), bool)).save(vines[0] / "b.png")
    report = extract_cubes(library, "d", vines[0], mask="{folder}/{name}.png", **FRAMES)
    assert [cube.status for cube in report.cubes] == ["failed", "extracted", "failed"]
    assert [info.state for info in list_cubes(library)] == ["ok"] * 3


def test_manifest_with_panels_and_a_panel_spectrum(library, vines):
    folder, scenes = vines
    (folder / "panel.txt").write_text("0.35\t95\n0.7\t95\n1.1\t95\n")
    rows = [f"{name}.hdr;0{n};DARKREF_{name}.hdr;{scenes[name].panel};panel.txt;{n}" for n, name in enumerate("ab")]
    (folder / "cubes.csv").write_text("\n".join(["Path;Sample ID;Dark;Panel;Panel reflectance;row", *rows]))
    extract_cubes(library, "d", [folder / "cubes.csv"])
    assert library.samples().select("sample_id", "row").rows() == [("00", 0), ("01", 1)]
    for scan, name in zip(stored(library), "ab", strict=True):
        assert np.mean(scan["signal"]) == pytest.approx(scenes[name].canopy_mean.mean(), rel=0.15)


def test_raw_counts_are_stored_only_as_counts_and_only_if_asked(library, vines):
    path, box = vines[0] / "a.hdr", Regions(rectangles=["0,0,5,5"])
    with pytest.raises(InputError, match="cannot become reflectance"):
        extract_cubes(library, "d", [path], regions=box)
    assert not library.exists
    assert "cannot become reflectance" in add_cubes(library, path, "d").notes[0]
    with pytest.raises(InputError, match="--white"):
        extract_cubes(library, "d", regions=box)
    extract_cubes(library, "d", [path], regions=box, quantity="counts")
    assert [scan["quantity"] for scan in stored(library)] == ["counts"]
    assert "dropped" in add_cubes(library, path, "d", **FRAMES).notes[0] and not stored(library)


def test_a_bad_reference_adds_nothing(library, vines, cube_of):
    narrow = cube_of(np.ones((2, 100, 61), np.uint16))
    with pytest.raises(InputError, match="100 samples a line"):
        add_cubes(library, vines[0], "d", white=narrow.path)
    assert not library.path.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"constants": {"date": "05/06/2025"}}, "ambiguous date"),
        ({"constants": {"quantity": "radiance"}}, "no field"),
        ({"panel": "0,0,5,5", "panel_reflectance": 99}, "is a fraction"),
        ({"panel": "0,0,5"}, "not a rectangle"),
        ({"panel_reflectance": 0.9}, "needs the reference"),
        ({"divide_by": 0.01}, "not reflectance"),
    ],
)
def test_refuses_bad_options(library, halves, options, cause):
    with pytest.raises(InputError, match=cause):
        add_cubes(library, halves.path, "other", **options)
    assert library.datasets() == ["d"]


def test_no_vegetation_stores_nothing(library, halves):
    version = library.version
    [cube] = extract_cubes(library, "d").cubes
    assert cube.status == "no vegetation" and library.version == version and library.samples().is_empty()


def test_moved_cubes_are_relinked(library, vines, tmp_path):
    extract_cubes(library, "d", [vines[0]], **FRAMES)
    moved = shutil.move(vines[0], tmp_path / "archive")
    for suffix in (".raw", ".hdr"):
        (moved / f"b{suffix}").rename(moved / f"renamed{suffix}")
    with pytest.raises(InputError, match="relink"):
        extract_cubes(library, "d")
    assert [cube.status for cube in add_cubes(library, moved / "a.hdr", "d").cubes] == ["relinked"]
    assert relink_cubes(library, [moved]).relinked == ["b", "c"]
    assert {cube.state for cube in list_cubes(library)} == {"ok"} and len(stored(library)) == 3


@pytest.mark.parametrize("name", ["b.raw", "WHITEREF_b.raw", "b.hdr"])
def test_a_changed_cube_is_noticed_and_holds_up_no_other(library, vines, name):
    add_cubes(library, vines[0], "d", **FRAMES)
    data = (vines[0] / name).read_bytes()
    (vines[0] / name).write_bytes(
        data.replace(b"= bil", b"= bip") if "hdr" in name else bytes([data[0] ^ 1]) + data[1:]
    )
    (vines[0] / "a.raw").touch()
    assert [cube.status for cube in extract_cubes(library, "d").cubes] == ["extracted", "failed", "extracted"]
    assert [cube.state for cube in list_cubes(library)] == ["ok", "changed", "ok"]
    if "WHITE" not in name:
        with pytest.raises(InputError, match="--replace"):
            add_cubes(library, vines[0], "d", **FRAMES)
    add_cubes(library, vines[0], "d", replace_changed=True, **FRAMES)
    assert {cube.state for cube in list_cubes(library)} == {"ok"} and len(stored(library)) == 2


def test_exit_2_changes_nothing_and_a_partial_batch_exits_with_1(library, vines, cli):
    add_cubes(library, vines[0], "d", **FRAMES)
    (vines[0] / "b.raw").unlink()
    command = ("cube", "extract", "--dataset", "d", "--library", library.path)
    assert "b.raw is missing" in cli(*command, "--cube", "b", code=2).stderr and library.version == 1
    assert "b.raw is missing" in cli(*command, code=1).stderr and len(stored(library)) == 2


def test_a_cluster_gives_the_local_spectra(library, vines, tmp_path):
    extract_cubes(local := Library(tmp_path / "local"), "d", [vines[0]], **FRAMES)
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        extract_cubes(library, "d", [vines[0]], cluster=cluster.scheduler_address, **FRAMES)
    assert [scan["signal"] for scan in stored(library)] == [scan["signal"] for scan in stored(local)] != []


def test_two_extractions_at_once_both_count(library, halves):
    def rival(task, done, total):
        if not done:
            extract_cubes(library, "d", regions=Regions(rectangles=["left=0,0,5,5"]))

    extract_cubes(library, "d", regions=Regions(rectangles=["right=20,0,5,5"]), progress=rival)
    assert list_cubes(library)[0].sample_ids == ["scene_left", "scene_right"]


def test_the_saved_mask_can_be_given_back(library, vines):
    [cube] = extract_cubes(library, "d", [vines[0] / "a.hdr"], **FRAMES).cubes
    [again] = extract_cubes(library, "d", regions=Regions(mask=cube.pictures[1])).cubes
    assert again.regions[0]["n_pixels"] == cube.regions[0]["n_pixels"] and len(stored(library)) == 1


def test_cubes_of_one_name_get_their_folders(library, vine, tmp_path):
    for seed in (1, 2):
        (folder := tmp_path / f"plant{seed}").mkdir()
        vine(shape=(40, 40), seed=seed).write(folder, "raw")
    report = add_cubes(library, [tmp_path / "plant1", tmp_path / "plant2"], "d")
    assert [cube.cube_id for cube in report.cubes] == ["plant1/raw", "plant2/raw"]


def test_a_corrected_label_image_replaces_its_spectra(library, halves, tmp_path):
    labels = np.zeros((20, 30), np.uint8)
    labels[:5, :5], labels[:5, 20:] = 3, 7
    Image.fromarray(labels).save(mask := tmp_path / "labels.png")
    extract_cubes(library, "d", regions=Regions(mask=mask))
    extract_cubes(library, "d", regions=Regions(rectangles=["both=10,0,10,4"]))
    assert first_bands(library) == {"scene_3": 0.1, "scene_7": 0.2, "scene_both": 0.15}
    Image.fromarray(np.where(labels == 7, 3, 0).astype(np.uint8)).save(mask)
    extract_cubes(library, "d", regions=Regions(mask=mask))
    assert first_bands(library) == {"scene_3": 0.2, "scene_both": 0.15}


def test_leaves_of_one_vine_are_one_plant(library, halves, tmp_path):
    shapes = [{"label": f"L{x}", "points": [[x, 2], [x + 6, 2], [x + 3, 9]]} for x in (1, 20)]
    (tmp_path / "scene.json").write_text(json.dumps({"shapes": shapes}))
    extract_cubes(library, "d", regions=Regions(mask="{folder}/{name}.json"))
    assert first_bands(library) == {"scene_L1": 0.1, "scene_L20": 0.2}
    assert library.scan_fields().select("plant_id", "scale").unique().rows() == [("scene", "leaf")]


def test_plots_on_a_mosaic(library, tmp_path):
    values = np.ones((5, 100, 200), np.float32) * np.linspace(0.1, 0.3, 5, dtype=np.float32)[:, None, None]
    values[:, :, 100:] *= 3
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 4_000_010)}
    for name in ("may", "june"):
        with rasterio.open(tmp_path / f"{name}.tif", "w", "GTiff", 200, 100, 5, dtype="float32", **place) as image:
            image.write(values)
            image.descriptions = ("450", "550", "650", "720", "800")
    features = [
        {
            "type": "Feature",
            "properties": {"Plot": f"P{x}", "Cultivar": f"C{x}"},
            "geometry": transform_geom(32633, 4326, shapely.box(500_001 + x, 4_000_001, 500_009 + x, 4_000_009)),
        }
        for x in (0, 10, 500)
    ]
    (plots := tmp_path / "plots.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    report = extract_cubes(library, "d", [tmp_path / "may.tif"], regions=Regions(plots=plots), constants={"stage": "a"})
    assert [region["n_pixels"] for region in report.cubes[0].regions] == [6400, 6400]
    assert first_bands(library) == {"P0": 0.1, "P10": 0.3}
    assert not extract_cubes(library, "d", regions=Regions(plots=plots, windows=True)).failures
    assert len(stored(library)) == 10 and library.samples()["cultivar"].to_list() == ["C0", "C10"]

    june = {"paths": [tmp_path / "june.tif"], "regions": Regions(plots=plots), "constants": {"stage": "b"}}
    assert "--sample-id" in extract_cubes(library, "d", **june).failures[0].message
    extract_cubes(library, "d", sample_id="{region}_{stage}", **june)
    assert library.samples("stage = 'b'").select("sample_id", "plant_id").rows() == [("P0_b", "P0"), ("P10_b", "P10")]


def test_real_kernel_through_the_command_line(cli, real_data):
    folder = real_data / "cubes/maize_kernel"
    frames = ("--white", folder / "white_reference_crop.hdr", "--dark", folder / "dark_reference_crop.raw")
    cli("cube", "add", folder, "--dataset", "maize", *frames)
    assert (
        "does not lie within" in cli("cube", "extract", "--dataset", "maize", "--rectangle", "0,0,44,31", code=2).stderr
    )
    assert cli("cube", "extract", "--dataset", "maize", "--rectangle", "0,0,43,31", "--json")["n_spectra"] == 1
    [row] = cli("sql", "SELECT signal[291] AS value FROM spectra", "--json")
    assert row["value"] == pytest.approx(0.449627, abs=1e-6)


@pytest.mark.parametrize("joins_a_lab_sheet", [False, True])
def test_edits_outlast_adding_and_extracting_again(library, halves, tmp_path, joins_a_lab_sheet):
    def extract(box, **options):
        constants = {"cultivar": "Sirah", "instrument": "IQ"}
        assert not extract_cubes(library, "d", halves.path, rectangle=box, set=constants, **options).failures

    if joins_a_lab_sheet:
        (tmp_path / "lab.csv").write_text("sample,N\nvine-7,2.1\n")
        import_files(library, tmp_path / "lab.csv", "d", traits={"N": "nitrogen:%"})
    extract("0,0,5,5")
    library.edit({"cultivar": "Syrah", "instrument": "Specim IQ"}, sample="scene")
    library.edit({"sample_id": "vine-7"}, sample="scene")
    version = library.version
    extract("0,0,5,5")
    assert library.version == version
    extract("0,0,6,6")
    assert library.scan_fields()["instrument"].to_list() == ["Specim IQ"]
    extract("20,0,5,5", divide_by=2)
    assert library.samples().select("sample_id", "cultivar").rows() == [("vine-7", "Syrah")]
    assert first_bands(library) == {"vine-7": 0.1} and list_cubes(library)[0].sample_ids == ["vine-7"]


def test_a_field_that_is_corrected_with_the_cube_reaches_its_spectra(library, halves):
    for cultivar in ("Syrah", "Merlot"):
        extract_cubes(
            library, "d", halves.path, rectangle="0,0,5,5", set={"cultivar": cultivar, "instrument": cultivar}
        )
    assert library.scan_fields().select("cultivar", "instrument").rows() == [("Merlot", "Merlot")]


def test_what_cannot_be_honoured_is_refused(library, halves, tmp_path):
    (listed := tmp_path / "nm.txt").write_text("400\n500\n600\n700\n800\n")
    with pytest.raises(InputError, match="wavelengths of its own"):
        add_cubes(library, halves.path, "d", wavelengths=listed)
    with pytest.raises(InputError, match="--vegetation-only"):
        extract_cubes(library, "d", rectangle="0,0,5,5", min_pixels=10)
    with pytest.raises(InputError, match="not both"):
        extract_cubes(library, "d", rectangle="0,0,5,5", regions=Regions(min_pixels=10))
