import numpy as np
import pytest

from von_tf.data.ingest.photo_views import given_views
from von_tf.errors import UserError

NAMES = ["a.jpg", "more/é b.PNG"]


def views_of(tmp_path, text, names=NAMES):
    (tmp_path / "views.csv").write_bytes(text.encode())
    return given_views(tmp_path / "views.csv", names)


@pytest.mark.parametrize(
    "text",
    [
        "file,azimuth,elevation\na.jpg,-30.5,10\nmore/é b.PNG,45,20\n",
        "\ufeffEl (deg);File name;Az (deg)\r\n10;A.JPG;-30,5\r\n;;\r\n20;more\\é b.png;45\r\n",
        'My views\n\nimage\tnote\tyaw\tpitch\na\t"x\ny"\t329.5°\t10°\n'
        "C:/me/more/e\u0301 b.png\t\t+45\t2e1",
        'file, azimuth, elevation\n"a.jpg", "\u221230,5", 10\né b.PNG, 45, 20\nExported today\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert views_of(tmp_path, text) == ({NAMES[0]: (-30.5, 10), NAMES[1]: (45, 20)}, [])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.jpg,left,10", "line 2: 'left' is not an angle"),
        ("a.jpg,10,120", "line 2.*within"),
        ("a.jpg,nan,10", "within"),
        ("a.jpg,30,5,10", "more cells"),
        ("a.jpg,0.52,0.17", "radians"),
        ("a.jpg,10,10\na.jpg,20,10", "two different views"),
        ("c.jpg,10,10", "none of the photos"),
        ("b.jpg,10,10", "say which"),
        ("", "no views"),
    ],
)
def test_faults_are_named(tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause):
        views_of(tmp_path, f"file,azimuth,elevation\n{rows}", ["a.jpg", "x/b.jpg", "y/b.jpg"])


def test_pose_files_are_read_by_key_and_a_pool_is_announced(tmp_path):
    np.savez(tmp_path / "pose.npz", eles=[10, 20], azs=[-30, 45])
    assert given_views(tmp_path / "pose.npz", NAMES)[0] == {
        NAMES[0]: (-30, 10),
        NAMES[1]: (45, 20),
    }
    assert "pool" in given_views(tmp_path / "pose.npz", [*NAMES, "c.jpg"])[1][0]
