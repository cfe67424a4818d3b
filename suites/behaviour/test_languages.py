"""Is the right fact ranked first among many in another language or script?

Each scenario gives twelve things a price, and asks for three. It looks for the price, since a system may translate.
"""

import pytest

pytestmark = pytest.mark.memorybench("behaviour", ability="languages")

PRICES = ("412", "785", "236", "951", "648", "173", "529", "864", "397", "718", "283", "605")


def prices_not_found(memory, fact, question, things):
    """The things, of the three that are asked about, whose price is not among the first two results."""
    priced = list(zip(things.split(), PRICES, strict=True))
    for start in range(0, len(priced), 3):
        memory.say(*(fact.format(thing, price) for thing, price in priced[start : start + 3]))
    # Not `has`, which wants a whole word: Korean joins a number to its unit.
    return [
        thing
        for thing, price in priced[2::4]
        if not any(price in found.text for found in memory.recall(question.format(thing), k=2).memories)
    ]


def test_russian(agent_memory):
    things = "чайник зонт рюкзак фонарь коврик шарф словарь молоток будильник кошелёк термос ремень"
    assert not prices_not_found(agent_memory, "Мой {} стоит {} рублей.", "Сколько стоит мой {}?", things)


def test_greek(agent_memory):
    things = "ποδήλατο ρολόι τραπέζι ψυγείο κρεβάτι παλτό τηλέφωνο χαλί γραφείο δαχτυλίδι βιολί πλυντήριο"
    assert not prices_not_found(agent_memory, "Το {} μου κοστίζει {} ευρώ.", "Πόσο κοστίζει το {} μου;", things)


def test_arabic(agent_memory):
    things = "الكتاب الهاتف الكرسي المصباح السرير المعطف الخاتم الحاسوب القميص المكتب الحذاء الفرن"
    assert not prices_not_found(agent_memory, "سعر {} هو {} درهما.", "ما هو سعر {}؟", things)


def test_hebrew(agent_memory):
    things = "הספר הטלפון הכיסא השולחן המעיל השעון המחשב התיק השטיח המקרר הארון התנור"
    assert not prices_not_found(agent_memory, "{} שלי עולה {} שקלים.", "כמה עולה {} שלי?", things)


def test_hindi(agent_memory):
    things = "किताब घड़ी कलम कुर्सी मेज़ साइकिल चादर कमीज़ टोपी अलमारी बोतल चप्पल"
    assert not prices_not_found(agent_memory, "मेरी {} की कीमत {} रुपये है।", "मेरी {} की कीमत क्या है?", things)


def test_chinese(agent_memory):
    things = "手表 雨伞 背包 台灯 地毯 围巾 词典 相机 闹钟 钱包 水壶 皮带"
    assert not prices_not_found(agent_memory, "我的{}花了{}元。", "我的{}花了多少钱？", things)


def test_japanese(agent_memory):
    things = "時計 手帳 タオル 財布 帽子 辞書 はさみ 靴下 ノート 花瓶 封筒 電池"
    assert not prices_not_found(agent_memory, "私の{}は{}円でした。", "私の{}はいくらでしたか？", things)


def test_korean(agent_memory):
    things = "시계 우산 가방 지갑 모자 사전 카메라 의자 책상 신발 안경 자전거"
    assert not prices_not_found(agent_memory, "내 {} 가격은 {}달러입니다.", "내 {} 가격은 얼마입니까?", things)


def test_thai(agent_memory):
    things = "นาฬิกา ร่ม กระเป๋า หมวก รองเท้า หนังสือ เก้าอี้ พัดลม หมอน เสื้อ แว่นตา โคมไฟ"
    assert not prices_not_found(agent_memory, "{}ของฉันราคา {} บาท", "{}ของฉันราคาเท่าไร", things)


def test_polish(agent_memory):
    things = "stół płaszcz nóż rower zegarek słownik wózek śpiwór młotek ręcznik żyrandol dywan"
    assert not prices_not_found(agent_memory, "Mój {} kosztuje {} złotych.", "Ile kosztuje mój {}?", things)
