use std::{collections::HashMap, fs, thread};

use weaver_router::Vector;

use crate::cache::{Cache, key};

fn vector(number: u8) -> Vector {
    Vector::from_bytes(&[number, 1, 2])
}

fn save(cache: &Cache, numbers: impl Iterator<Item = u8>) {
    cache.append(&numbers.map(|n| (key(&n.to_string()), vector(n))).collect::<Vec<_>>()).unwrap();
}

/// The numbers that the cache has, each of which must have its own vector.
fn held(cache: &Cache) -> Vec<u8> {
    let mut wanted = (0..=255u8).map(|n| (key(&n.to_string()), n.to_string())).collect();
    let mut found = HashMap::new();
    cache.read(&mut 0, &mut wanted, &mut found).unwrap();
    (0..=255)
        .filter(|n: &u8| {
            found.get(&n.to_string()).inspect(|&read| assert_eq!(*read, vector(*n))).is_some()
        })
        .collect()
}

#[test]
fn a_write_cut_anywhere_loses_only_its_record() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path(), "model", 3);
    assert!(held(&cache).is_empty());
    save(&cache, 0..2);
    let whole = fs::read(&cache.path).unwrap();
    for length in whole.len() / 2..whole.len() {
        fs::write(&cache.path, &whole[..length]).unwrap();
        assert_eq!(held(&cache), [0]);
        save(&cache, 2..3);
        assert_eq!(held(&cache), [0, 2]);
    }
}

#[test]
fn a_damaged_byte_never_gives_a_wrong_vector() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path(), "model", 3);
    save(&cache, 0..3);
    let whole = fs::read(&cache.path).unwrap();
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 4;
        fs::write(&cache.path, damaged).unwrap();
        assert_eq!(held(&cache).len(), 2);
    }
}

#[test]
fn writers_share_a_file_and_models_do_not() {
    let folder = tempfile::tempdir().unwrap();
    let open = |model| Cache::new(folder.path(), model, 3);
    thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                (0..50).for_each(|n| save(&open("model"), [writer * 50 + n].into_iter()))
            });
        }
    });
    assert_eq!(held(&open("model")).len(), 200);
    assert!(held(&open("another")).is_empty());
}
