//! The parsed form of an expression.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Flow,
    Filter,
}

/// Chains are flat lists, so the tree is only as deep as the text's nesting.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    Constant(Value),
    /// Text with the prefix `u` in a filter, which cannot be meant as a field's name. A flow
    /// writes its references so.
    Given(Value),
    Name(String),
    Whole,
    List(Vec<Node>),
    Set(Vec<Node>),
    Access(Box<Node>, Vec<Access>),
    Sign {
        negate: bool,
        operand: Box<Node>,
    },
    Not(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    Compare(Box<Node>, Vec<(Operator, Node)>),
}

#[derive(Debug, Clone)]
pub(crate) enum Access {
    Field(String),
    Subscript(Node),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    Contains,
    NotContains,
}

impl Node {
    /// A list, built once here when every item is constant.
    pub(crate) fn list(items: Vec<Node>) -> Self {
        let values = items.iter().map(|item| item.constant().cloned()).collect::<Option<_>>();
        values.map_or(Self::List(items), Self::Constant)
    }

    pub(crate) fn constant(&self) -> Option<&Value> {
        if let Self::Constant(value) | Self::Given(value) = self { Some(value) } else { None }
    }

    pub(crate) fn is_set(&self) -> bool {
        matches!(self, Self::Set(_))
    }
}
