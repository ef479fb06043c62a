//! Patterns as ssh has them: `*`, `?`, and `!` to rule out.

pub fn fits_list<'a>(patterns: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    let mut fits_one = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(ruled_out) if fits(ruled_out, name) => return false,
            Some(_) => {}
            None => fits_one |= fits(pattern, name),
        }
    }
    fits_one
}

pub fn fits(pattern: &str, name: &str) -> bool {
    let pattern = pattern.as_bytes();
    let name = name.as_bytes();
    let mut in_pattern = 0;
    let mut in_name = 0;
    let mut last_star = None;
    while in_name < name.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_name));
            }
            (Some(&byte), _) if byte == b'?' || byte == name[in_name] => {
                in_pattern += 1;
                in_name += 1;
            }
            (_, Some((after_star, taken))) => {
                in_pattern = after_star;
                in_name = taken + 1;
                last_star = Some((in_pattern, in_name));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|taken| by_definition(rest, &name[taken..])),
            [first, rest @ ..] => {
                name.first().is_some_and(|byte| *first == b'?' || first == byte) && by_definition(rest, &name[1..])
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]
        #[test]
        fn fits_what_the_definition_says(pattern in "[ab*?]{0,6}", name in "[ab]{0,6}") {
            prop_assert_eq!(fits(&pattern, &name), by_definition(pattern.as_bytes(), name.as_bytes()));
        }
    }
}
